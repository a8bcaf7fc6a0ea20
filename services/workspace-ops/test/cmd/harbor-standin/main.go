// Command harbor-standin plays Harbor's REST API for tests and the sandbox. It stores
// no images, and forgets everything when it stops.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"time"

	"quintet.dev/services/workspace-ops/test/harbor"
)

func main() {
	address := flag.String("bind-address", "", "`address` to listen on")
	flag.Parse()
	fmt.Fprintln(os.Stderr, "harbor-standin:", serve(*address, os.Getenv("HARBOR_ADMIN_PASSWORD")))
	os.Exit(1)
}

func serve(address, password string) error {
	if address == "" || password == "" {
		return errors.New("it needs --bind-address and HARBOR_ADMIN_PASSWORD")
	}
	return (&http.Server{Addr: address, Handler: harbor.New(password), ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
