apiVersion: web.example.com/v1
kind: Site
metadata:
  name: shop
spec:
  port: 8080
  hosts: [shop.example.com, localhost]
