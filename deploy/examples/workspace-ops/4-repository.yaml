# Makes the private repository shop/cart. An Application named cart would do the same.
apiVersion: workspace.quintet.dev/v1alpha1
kind: Repository
metadata:
  name: cart
  namespace: shop-dev
spec:
  description: The shopping cart
  maintainers: [sam]
