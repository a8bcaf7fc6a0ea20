# What differs by store. It comes before the till, so that each Deployment is right from its first write.
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppOverrider
metadata:
  name: till
  namespace: edge-apps-example
subject:
  kind: YurtAppDaemon
  name: till
entries:
  - pools: ["*"]
    patches:
      - operation: add
        path: /spec/template/spec/containers/0/env
        value: [{name: SITE, value: "{{nodepool}}"}]
