apiVersion: v2
name: quintet-SERVICE
description: Quintet's SERVICE controllers
type: application
version: 0.0.0-devel
appVersion: v0.0.0-devel
kubeVersion: ">=1.30.0-0"
