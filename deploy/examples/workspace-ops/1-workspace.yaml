# Makes the namespaces shop-dev, shop-test and shop-prod, and a private group
# "shop" on the Git server of the WorkspaceClass "default", and lets one member
# use them.
apiVersion: workspace.quintet.dev/v1alpha1
kind: Workspace
metadata:
  name: shop
spec:
  description: The web shop
  members:
    - user: sam
      email: sam@example.com
      role: developer
  environments:
    - name: dev
      domain: "{workspace}-dev.example.com"
    - name: test
      domain: "{workspace}-test.example.com"
    - name: prod
      domain: "{workspace}.example.com"
      writers: admin
      namespaceLabels:
        pod-security.kubernetes.io/enforce: baseline
  # The default is Retain. With Delete, deleting the Workspace deletes the
  # namespaces and the group, with all that they hold.
  deletionPolicy:
    namespaces: Delete
    git: Delete
