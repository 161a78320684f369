#pragma once

#include <array>

#include "pkg/settings/setting.h"

namespace skiff::controller::csrsigning {

struct CaFiles {
  settings::Setting<settings::Path> cert;
  settings::Setting<settings::Path> key;
};

inline constexpr CaFiles kCommonCa{
    .cert = {{.flag = "cluster-signing-cert-file",
              .key = "csrSigning.clusterSigningCertFile",
              .help =
                  "The one certificate of the CA of all signers. Without a CA, nothing is signed.",
              .configz = "CSRSigningController.ClusterSigningCertFile"}},
    .key = {{.flag = "cluster-signing-key-file",
             .key = "csrSigning.clusterSigningKeyFile",
             .help = "That CA's key: RSA, ECDSA or Ed25519.",
             .configz = "CSRSigningController.ClusterSigningKeyFile"}},
};
inline constexpr CaFiles kKubeletClientCa{
    .cert = {{.flag = "cluster-signing-kubelet-client-cert-file",
              .key = "csrSigning.kubeletClient.certFile",
              .help = "The CA of the signer `kubernetes.io/kube-apiserver-client-kubelet` alone.",
              .configz = "CSRSigningController.KubeletClientSignerConfiguration.CertFile"}},
    .key = {{.flag = "cluster-signing-kubelet-client-key-file",
             .key = "csrSigning.kubeletClient.keyFile",
             .help = "That CA's key.",
             .configz = "CSRSigningController.KubeletClientSignerConfiguration.KeyFile"}},
};
inline constexpr CaFiles kKubeletServingCa{
    .cert = {{.flag = "cluster-signing-kubelet-serving-cert-file",
              .key = "csrSigning.kubeletServing.certFile",
              .help = "The CA of the signer `kubernetes.io/kubelet-serving` alone.",
              .configz = "CSRSigningController.KubeletServingSignerConfiguration.CertFile"}},
    .key = {{.flag = "cluster-signing-kubelet-serving-key-file",
             .key = "csrSigning.kubeletServing.keyFile",
             .help = "That CA's key.",
             .configz = "CSRSigningController.KubeletServingSignerConfiguration.KeyFile"}},
};
inline constexpr CaFiles kApiServerClientCa{
    .cert = {{.flag = "cluster-signing-kube-apiserver-client-cert-file",
              .key = "csrSigning.kubeAPIServerClient.certFile",
              .help = "The CA of the signer `kubernetes.io/kube-apiserver-client` alone.",
              .configz = "CSRSigningController.KubeAPIServerClientSignerConfiguration.CertFile"}},
    .key = {{.flag = "cluster-signing-kube-apiserver-client-key-file",
             .key = "csrSigning.kubeAPIServerClient.keyFile",
             .help = "That CA's key.",
             .configz = "CSRSigningController.KubeAPIServerClientSignerConfiguration.KeyFile"}},
};
inline constexpr CaFiles kLegacyCa{
    .cert = {{.flag = "cluster-signing-legacy-unknown-cert-file",
              .key = "csrSigning.legacyUnknown.certFile",
              .help = "The CA of the signer `kubernetes.io/legacy-unknown` alone.",
              .configz = "CSRSigningController.LegacyUnknownSignerConfiguration.CertFile"}},
    .key = {{.flag = "cluster-signing-legacy-unknown-key-file",
             .key = "csrSigning.legacyUnknown.keyFile",
             .help = "That CA's key.",
             .configz = "CSRSigningController.LegacyUnknownSignerConfiguration.KeyFile"}},
};

// In the order of csr::Signer.
inline constexpr std::array kOwnCas{kKubeletClientCa, kKubeletServingCa, kApiServerClientCa,
                                    kLegacyCa};

inline constexpr settings::Setting<Duration> kLongestLifetime{
    {.flag = "cluster-signing-duration",
     .key = "csrSigning.clusterSigningDuration",
     .preset = "8760h",
     .help = "How long a certificate is valid, unless its request asks for less.",
     .min = 1,
     .configz = "CSRSigningController.ClusterSigningDuration"}};

}  // namespace skiff::controller::csrsigning
