package test

import (
	"crypto/sha256"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

const bucketKey = "dummy-key"

// fileServer is one of rclone's own servers on loopback, behind a proxy that counts.
type fileServer struct {
	url, dir string
	// downloads counts requests for a file's content.
	downloads atomic.Int64
	// refuseUploads makes writes fail.
	refuseUploads atomic.Bool
}

// serveFiles serves a new folder as s3, http or webdav. In s3 each of its folders is a bucket.
func (m *machine) serveFiles(protocol string, flags ...string) *fileServer {
	GinkgoHelper()
	server := &fileServer{dir: GinkgoT().TempDir()}
	session := m.start(m.command("rclone", append([]string{"serve", protocol, server.dir, "--addr=127.0.0.1:0", "--dir-cache-time=0"}, flags...)...))
	upstream := &url.URL{Scheme: "http", Host: loggedAddress(session)}
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, err := os.Stat(filepath.Join(server.dir, r.URL.Path)); r.Method == http.MethodGet && err == nil && !info.IsDir() {
			server.downloads.Add(1)
		}
		if r.Method == http.MethodPut && server.refuseUploads.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	DeferCleanup(front.Close)
	server.url = front.URL
	return server
}

// serveBuckets serves S3 to bucketKey and password alone.
func (m *machine) serveBuckets() *fileServer {
	GinkgoHelper()
	return m.serveFiles("s3", "--auth-key="+bucketKey+","+password)
}

// loggedAddress waits for a server to print the address that it was given.
func loggedAddress(session *gexec.Session) string {
	GinkgoHelper()
	address := regexp.MustCompile(`(127\.0\.0\.1:\d+)\D`)
	Eventually(session.Err.Contents).Should(MatchRegexp(address.String()))
	return string(address.FindSubmatch(session.Err.Contents())[1])
}

// putFile writes a file and its folders in one step, as the kubelet updates a volume.
func putFile(path string, content []byte) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	Expect(os.WriteFile(path+".new", content, 0o644)).To(Succeed())
	Expect(os.Rename(path+".new", path)).To(Succeed())
}

// noise returns bytes that depend on seed alone.
func noise(seed string, size int) []byte {
	content := make([]byte, size)
	_, err := rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(content)
	Expect(err).NotTo(HaveOccurred())
	return content
}

// fileSum keeps megabytes out of a failure's message.
func fileSum(path string) ([sha256.Size]byte, error) {
	content, err := os.ReadFile(path)
	return sha256.Sum256(content), err
}
