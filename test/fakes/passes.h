#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::fakes {

using Lines = std::vector<std::string>;

// Runs a controller on scripted replies. Its objects are in the namespace "shop".
class PassesTest : public testing::Test {
 protected:
  explicit PassesTest(const controller::Definition& definition)
      : controller_(definition.create(world_.context)) {}

  void TearDown() override {
    stop_.request_stop();
    world_.informers.Stop();
  }

  void Answer(std::string_view verb, std::string_view path, FakeReply reply) {
    server_.On(StrCat(verb, ' ', path), std::move(reply));
  }

  // Returns the requests of the first pass, as "VERB last-part-of-the-path".
  Lines Lead() {
    world_.StartInformers();
    controller_->Run(stop_.get_token());
    EXPECT_TRUE(Eventually([&] { return Passes() > 0; }));
    Lines lines;
    for (const SeenRequest& request : server_.Seen()) {
      const std::string line = request.line.substr(0, request.line.find('?'));
      if (!line.contains("/shop/")) continue;
      lines.push_back(line.substr(0, line.find(' ') + 1) + line.substr(line.rfind('/') + 1));
    }
    return lines;
  }

  FakeWorld world_;
  FakeTransport& server_ = *world_.server;

 private:
  double Passes() {
    double passes = 0;
    for (const char* outcome : {"settled", "retry", "revisit"}) {
      passes += world_.metrics
                    .GetCounter({.name = "skiff_reconciles_total",
                                 .help = "Keys that a controller's workers have processed."},
                                {{"controller", "test-controller"}, {"outcome", outcome}})
                    .Value();
    }
    return passes;
  }

  std::stop_source stop_;
  std::unique_ptr<controller::Controller> controller_;
};

}  // namespace skiff::fakes
