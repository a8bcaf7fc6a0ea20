package ytclient

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/yson"
)

const token = "ytct-s3cret"

type received struct {
	method, path, body string
	header             http.Header
}

// scripted returns a client of a server that gives these answers in turn, and the last for ever.
func scripted(t *testing.T, answers ...http.HandlerFunc) (*Client, func() []received) {
	var mu sync.Mutex
	var all []received
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		all = append(all, received{r.Method, r.URL.Path, string(body), r.Header})
		answer := answers[min(len(all), len(answers))-1]
		mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	client := New(strings.TrimPrefix(server.URL, "http://"), token+"\n")
	client.Timeout = time.Minute
	return client, func() []received {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func late(tree string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusAccepted, "{value=%true}", "Trailer", "X-YT-Error")(w, r)
		w.Header().Set("X-YT-Error", tree)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestWire(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	client, requests := scripted(t, reply(200, `{value=[<health=good>sys;bare]}`), reply(200, ""))
	g.Expect(client.List(ctx, "//sys/é", "health")).To(Equal([]Item{{"sys", yson.Dict{"health": yson.String("good")}.Map()}, {Name: "bare"}}))
	g.Expect(client.Set(ctx, "//a", yson.List{yson.Uint(1), yson.Float(1e-9)})).To(Succeed())
	g.Expect(client.CreateObject(ctx, "user", yson.Dict{"name": yson.String("u")}.Map())).To(Succeed())

	list, set, create := requests()[0], requests()[1], requests()[2]
	g.Expect([]string{list.method, list.path, set.method, set.path, create.method, create.path}).To(Equal(
		[]string{"GET", "/api/v4/list", "PUT", "/api/v4/set", "POST", "/api/v4/create"}))
	for name, want := range map[string]string{
		"Authorization": "OAuth " + token, "X-YT-Header-Format": "<format=text>yson", "X-YT-Input-Format": "yson",
		"X-YT-Output-Format": "yson", "X-YT-Parameters": `{attributes=[health;];path="//sys/\xC3\xA9";}`,
	} {
		g.Expect(list.header.Get(name)).To(Equal(want), name)
	}
	const guid = `([0-9a-f]{1,8}-){3}[0-9a-f]{1,8}`
	g.Expect(list.header.Get("X-YT-Correlation-ID")).To(MatchRegexp(guid))
	g.Expect(set.header.Get("X-YT-Parameters")).To(MatchRegexp(`^{"mutation_id"="` + guid + `";path="//a";recursive=%true;}$`))
	g.Expect(set.body).To(Equal("[1u;1e-09;]"))
	g.Expect(create.header.Get("X-YT-Parameters")).To(BeEmpty())
	g.Expect(create.body).To(MatchRegexp(`^{attributes={name=u;};"ignore_existing"=%true;"mutation_id"="` + guid + `";type=user;}$`))
}

func TestAResendKeepsItsMutationID(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{
		"no reply": hangUp, "502": reply(502, "<html>"), "503": reply(503, ""), "504": reply(504, ""),
		"3":    reply(400, `{"code":1,"inner_errors":[{"code":1},{"code":1,"inner_errors":[{"code":3}]}]}`),
		"108":  reply(400, "", "X-YT-Error", `{"code":108}`),
		"115":  late(`{"code":115}`),
		"904":  reply(429, `{"code":904}`),
		"2100": reply(500, `{"code":2100}`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			client, requests := scripted(t, failure, reply(200, "{}"))
			g.Expect(client.MountTable(t.Context(), "//t")).To(Succeed())
			g.Expect(client.MountTable(t.Context(), "//t")).To(Succeed())
			g.Expect(requests()).To(HaveLen(3))
			first := requests()[0].body
			g.Expect(requests()[1].body).To(Equal(strings.TrimSuffix(first, "}") + "retry=%true;}"))
			g.Expect(requests()[2].body).NotTo(Or(Equal(first), ContainSubstring("retry")))
		})
	}
}

func TestErrors(t *testing.T) {
	const tree = `{"code":1,"message":"Outer","attributes":{"pid":7},"inner_errors":[{"code":500,"message":"No child"}]}`
	for name, tc := range map[string]struct {
		answer  http.HandlerFunc
		want    string
		missing bool
	}{
		"in a header":            {reply(400, "", "X-YT-Error", tree), "Outer: No child (code 500)", true},
		"in the body":            {reply(400, tree), "Outer: No child (code 500)", true},
		"in a trailer":           {late(tree), "Outer: No child (code 500)", true},
		"a garbled trailer":      {late("?"), "the command failed, with an error that is not JSON", false},
		"a gateway's own 500":    {reply(500, `{"code":500,"message":"oops"}`), "HTTP 500 Internal Server Error", false},
		"a page":                 {reply(404, "<html>"+token), "HTTP 404 Not Found", false},
		"a redirect":             {reply(307, "", "Location", "/elsewhere"), "HTTP 307: the proxy redirects, and the token is sent to no other address", false},
		"a reply that is no map": {reply(200, "1"), "the reply holds no yson.Bool", false},
		"a reply in JSON":        {reply(200, `{"value":true}`), "the reply is not YSON: line 1, column 9: expected '='", false},
		"an endless reply":       {reply(200, strings.Repeat(" ", maxReply+1)), "the reply is longer than 16 MiB", false},
		"tokens, hashes, IDs and times": {
			reply(401, `{"code":900,"message":"Token `+token+` (`+strings.Repeat("a1", 32)+`) in 1f-2e3-4-abc at 2026-01-02T03:04:05.678Z"}`),
			"Token * (*) in * at * (code 900)", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			client, requests := scripted(t, tc.answer)
			_, err := client.Exists(t.Context(), "//a")
			g.Expect(err).To(MatchError("exists //a: " + tc.want))
			g.Expect(HasCode(err, CodeNoSuchPath)).To(Equal(tc.missing))
			g.Expect(requests()).To(HaveLen(1))
		})
	}
}

func TestWhatIsNoError(t *testing.T) {
	g := NewWithT(t)
	client, _ := scripted(t, late(""), late(`{"code":0}`), reply(400, `{"code":1,"inner_errors":[{"code":908}]}`))
	g.Expect(client.Exists(t.Context(), "//a")).To(BeTrue())
	g.Expect(client.Exists(t.Context(), "//a")).To(BeTrue())
	g.Expect(client.AddMember(t.Context(), "superusers", "u")).To(Succeed())
}

func TestDeadline(t *testing.T) {
	g := NewWithT(t)
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	client, _ := scripted(t, hang)
	client.Timeout = 50 * time.Millisecond
	g.Expect(client.Get(t.Context(), "//a")).Error().To(MatchError(HaveSuffix("did not answer in time")))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client, _ = scripted(t, reply(503, ""), func(w http.ResponseWriter, r *http.Request) {
		cancel()
		hang(w, r)
	})
	g.Expect(client.Get(ctx, "//a")).Error().To(MatchError("get //a: HTTP 503 Service Unavailable"), "the last whole try is reported")
}

func TestWhatCannotBeSent(t *testing.T) {
	g := NewWithT(t)
	for _, address := range []string{"", "ftp://proxy", "http://a b", "http://user:password@proxy:port"} {
		g.Expect(New(address, token).Get(t.Context(), "//a")).Error().To(MatchError("get //a: the proxy's address must be HOST[:PORT], or an http or https URL"), address)
	}
	client, requests := scripted(t, reply(200, ""))
	g.Expect(New(client.base, "two\nlines").Get(t.Context(), "//a")).Error().To(MatchError(ContainSubstring("the token holds a control character")))
	g.Expect(requests()).To(BeEmpty())
}

func TestANameIsOneStep(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Child("//sys", `a/b@c&d*e[f{g\`, "é\n")).To(Equal(`//sys/a\/b\@c\&d\*e\[f\{g\\/\xc3\xa9\x0a`))
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		const alphabet = special + "x4a\x00\xff"
		name := make([]byte, 1+random.IntN(6))
		for i := range name {
			name[i] = alphabet[random.IntN(len(alphabet))]
		}
		if parent, last, ok := Split(Child(`//a\/b`, string(name))); !ok || parent != `//a\/b` || last != (Step{Name: string(name)}) {
			t.Fatalf("%q came back as %q, %+v, %t", name, parent, last, ok)
		}
	}
	for _, path := range []string{"/", "", `//a\`, `//a\q`, `//a\xZZ`} {
		_, _, ok := Split(path)
		g.Expect(ok).To(BeFalse(), path)
	}
}
