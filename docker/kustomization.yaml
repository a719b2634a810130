# kubectl apply -k docker, once the secrets `beamscribe` (keys token and hosts) and `beamscribe-tls` exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes/replicas.yaml, kubernetes/proxy.yaml]
configMapGenerator:
  - name: beamscribe-nginx
    files: [nginx.conf]
