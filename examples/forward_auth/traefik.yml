# For Traefik's file provider. Run beside it:
#   dripgate serve --forward-auth traefik --trusted-proxy 127.0.0.1 --listen 127.0.0.1:8081 ...
http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [dripgate]
      service: site
  middlewares:
    dripgate:
      forwardAuth:
        address: http://127.0.0.1:8081
        # So that Traefik replaces X-Forwarded-For, -Method, -Host and -Uri.
        trustForwardHeader: false
  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
