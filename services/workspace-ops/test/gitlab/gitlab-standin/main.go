// Command gitlab-standin serves the GitLab stand-in, for trying a class by hand.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"quintet.dev/services/workspace-ops/test/gitlab"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8929", "the address to serve on")
	flag.Parse()
	log.Printf("Serving on http://%s; the token is %s", *address, gitlab.Token)
	server := &http.Server{Addr: *address, Handler: gitlab.New(gitlab.Options{}), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
