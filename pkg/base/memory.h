#pragma once

// Both give pages that are no longer in use back to the system.
namespace skiff {

// For a thread that is about to wait for long. Each one starts with 30 KiB of zeros for glog, and a
// TLS handshake leaves more behind on its stack. skiff has a thread for each watch.
// REQUIRES: no other thread may write to a page of this one's stack that holds only zeros.
void TrimThread();

void TrimHeap();

}  // namespace skiff
