# What a platform team sets up once. The sandbox fills in its own Gitea and Harbor.
apiVersion: v1
kind: Secret
metadata:
  name: gitea
  namespace: quintet-system
stringData:
  token: "${GITEA_TOKEN}"
---
apiVersion: v1
kind: Secret
metadata:
  name: harbor
  namespace: quintet-system
stringData:
  username: "${HARBOR_USER}"
  password: "${HARBOR_PASSWORD}"
---
apiVersion: workspace.quintet.dev/v1alpha1
kind: WorkspaceClass
metadata:
  name: default
spec:
  git:
    provider: Gitea
    url: "${GITEA_URL}"
    secretName: gitea
    createUsers: true
  registry:
    provider: Harbor
    url: "${HARBOR_URL}"
    secretName: harbor
  environments:
    - name: dev
    - name: prod
