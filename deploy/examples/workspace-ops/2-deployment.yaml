# Mirrored from shop-dev to shop-test, and from there to shop-prod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  namespace: shop-dev
  labels:
    app.kubernetes.io/name: cart
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cart
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cart
    spec:
      containers:
        - name: cart
          image: nginx:1.27
          ports:
            - containerPort: 80
