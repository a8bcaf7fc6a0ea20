# Each copy gets its own cluster address, and a host under its environment's domain.
apiVersion: v1
kind: Service
metadata:
  name: cart
  namespace: shop-dev
  labels:
    app.kubernetes.io/name: cart
spec:
  selector:
    app.kubernetes.io/name: cart
  ports:
    - port: 80
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cart
  namespace: shop-dev
  labels:
    app.kubernetes.io/name: cart
spec:
  rules:
    - host: cart.shop-dev.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: cart
                port:
                  number: 80
