# All that kubeadm keeps in /etc/kubernetes/pki, and its kubeconfigs, for a node called "control-plane".
# Put your node's name and addresses in the place of "control-plane" and 127.0.0.1.
apiVersion: perennial.dev/v1
kind: CertificateTree
metadata:
  name: cp
spec:
  defaults:
    duration: 365d
  certificates:
    # The cluster CA.
    - name: ca
      isCA: true
      commonName: kubernetes
      duration: 3650d
    - name: apiserver
      signedBy: ca
      commonName: kube-apiserver
      dnsNames:
        - control-plane
        - localhost
        - kubernetes
        - kubernetes.default
        - kubernetes.default.svc
        - kubernetes.default.svc.cluster.local
      ipAddresses: [10.96.0.1, 127.0.0.1]
      usages: [digital signature, server auth]
    - name: apiserver-kubelet-client
      signedBy: ca
      commonName: kube-apiserver-kubelet-client
      subject: { organizations: ['kubeadm:cluster-admins'] }
      usages: [digital signature, client auth]

    # The kubeconfigs. As with kubeadm, super-admin binds cluster-admin to the group of admin.
    - name: super-admin
      signedBy: ca
      commonName: kubernetes-super-admin
      subject: { organizations: ['system:masters'] }
      usages: [digital signature, client auth]
      kubeconfig: { server: 'https://127.0.0.1:6443' }
    - name: admin
      signedBy: ca
      commonName: kubernetes-admin
      subject: { organizations: ['kubeadm:cluster-admins'] }
      usages: [digital signature, client auth]
      kubeconfig: { server: 'https://127.0.0.1:6443' }
    - name: controller-manager
      signedBy: ca
      commonName: system:kube-controller-manager
      usages: [digital signature, client auth]
      kubeconfig: { server: 'https://127.0.0.1:6443' }
    - name: scheduler
      signedBy: ca
      commonName: system:kube-scheduler
      usages: [digital signature, client auth]
      kubeconfig: { server: 'https://127.0.0.1:6443' }
    - name: kubelet
      signedBy: ca
      commonName: system:node:control-plane
      subject: { organizations: ['system:nodes'] }
      usages: [digital signature, client auth]
      kubeconfig: { server: 'https://127.0.0.1:6443' }

    # The etcd CA.
    - name: etcd-ca
      isCA: true
      commonName: etcd-ca
      duration: 3650d
    - name: etcd-server
      signedBy: etcd-ca
      commonName: control-plane
      dnsNames: [control-plane, localhost]
      ipAddresses: [127.0.0.1, '::1']
    - name: etcd-peer
      signedBy: etcd-ca
      commonName: control-plane
      dnsNames: [control-plane, localhost]
      ipAddresses: [127.0.0.1, '::1']
    - name: etcd-healthcheck-client
      signedBy: etcd-ca
      commonName: kube-etcd-healthcheck-client
      usages: [digital signature, client auth]
    - name: apiserver-etcd-client
      signedBy: etcd-ca
      commonName: kube-apiserver-etcd-client
      usages: [digital signature, client auth]

    # The front-proxy CA, for aggregated APIs.
    - name: front-proxy-ca
      isCA: true
      commonName: front-proxy-ca
      duration: 3650d
    - name: front-proxy-client
      signedBy: front-proxy-ca
      commonName: front-proxy-client
      usages: [digital signature, client auth]

  keyPairs:
    # Signs service-account tokens. RSA, because not everything that reads a token knows ES256.
    - name: sa
      privateKey: { algorithm: RSA }
