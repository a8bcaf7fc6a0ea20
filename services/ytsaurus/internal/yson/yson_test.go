package yson

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/onsi/gomega"
)

func TestMarshal(t *testing.T) {
	type Inner struct {
		On bool `yson:"on"`
	}
	text := Marshal(struct {
		Name string `yson:"the_name"`
		Inner
		Left  *int               `yson:"left,omitempty"`
		Zero  *int               `yson:"zero,omitempty"`
		None  []string           `yson:"none"`
		Sizes map[string]float64 `yson:"sizes"`
		Count uint               `yson:"count"`
	}{Name: "a\"é\n", Zero: new(0), Sizes: map[string]float64{"b": 1, "a1": 0.5}, Count: 7})
	gomega.NewWithT(t).Expect(text).To(gomega.Equal(`{
    "the_name"="a\"é\n";
    on=%false;
    zero=0;
    none=[
    ];
    sizes={
        a1=0.500000;
        b=1.000000;
    };
    count=7u;
}`))
}

func TestEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"кластер 😀": `"кластер 😀"`,
		"\x01z":     `"\1z"`,
		"\x018":     `"\18"`,
		"\x017":     `"\0017"`,
		"\x1bz\x7f": `"\x1Bz\x7F"`,
		"\x1ba":     `"\033a"`,
		"\xff\xffF": `"\xFF\377F"`,
		"\ufffd":    `"\xEF\xBF\xBD"`,
	} {
		gomega.NewWithT(t).Expect(Format(String(text))).To(gomega.Equal(want))
	}
	// Remote groups store a hash of this form.
	gomega.NewWithT(t).Expect(Compact(String("é\x01"))).To(gomega.Equal(`"\xC3\xA9\x01"`))
}

func TestExactKeepsTheLayoutWhereNothingIsLost(t *testing.T) {
	gomega.NewWithT(t).Expect(Exact(List{Float(0.5), Float(1e-7)})).To(gomega.Equal("[\n    0.500000;\n    1e-07;\n]"))
}

func TestParse(t *testing.T) {
	for text, want := range map[string]Value{
		"\t#\n":                  Entity{},
		`[1;-2;3u;1.5;1e3;%inf]`: List{Int(1), Int(-2), Uint(3), Float(1.5), Float(1000), Float(math.Inf(1))},
		`{a_b.c-d=%true;"x"=y;}`: Map{{"a_b.c-d", Bool(true)}, {"x", String("y")}},
		`<health=good>sys`:       Attributed{Map{{"health", String("good")}}, String("sys")},
		`"\d\.\777\8"`:           String("d.?78"),
		`"\u00e9\U0001F600"`:     String("é😀"),
		`"\x4z\u12"`:             String("x4zu12"),
		`<>1`:                    Int(1),
		`"\x41\101\n\"\\\0"`:     String("AA\n\"\\\x00"),

		"{\x01\x06key=[\x02\x03;\x06\xac\x02;\x04;\x05;\x01\x00;\x03\x00\x00\x00\x00\x00\x00\xf8\x3f; text]}": Map{
			{"key", List{Int(-2), Uint(300), Bool(false), Bool(true), String(""), Float(1.5), String("text")}},
		},
	} {
		gomega.NewWithT(t).Expect(Parse(text)).To(gomega.Equal(want), text)
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  "line 1, column 1: expected a value",
		"{\n  a=1\n  b=2}":                  "line 3, column 3: expected ';' or '}'",
		`{a}`:                               "expected '='",
		`{1=2}`:                             "expected a string",
		`{a=1;a=2}`:                         "not yet a key",
		`"secret`:                           "line 1, column 1: a string is not closed",
		`"a\`:                               "a string is not closed",
		`1 2`:                               "expected the end",
		`9223372036854775808`:               "expected a value",
		`0x1.8p1`:                           "expected a value",
		`<a=1><b=2>3`:                       "expected a value",
		"{a=1;\n":                           "line 2, column 1: expected a key or '}'",
		"[\n\x01\x08abc":                    "line 2, column 1: a binary value is cut short",
		"\x01\x01":                          "a binary value",
		"\x02\x80":                          "a binary value",
		"\x03\x00":                          "a binary value",
		"\x06" + strings.Repeat("\xff", 11): "a binary value",
		nested("[", MaxDepth+1):             "nested deeper than 128",
		nested("<a=", 1_000_000):            "nested deeper than 128",
	} {
		gomega.NewWithT(t).Expect(Parse(text)).Error().To(gomega.MatchError(gomega.ContainSubstring(want)), "%.20s", text)
	}
	gomega.NewWithT(t).Expect(Parse(nested("[", MaxDepth))).Error().NotTo(gomega.HaveOccurred())
}

func nested(open string, depth int) string {
	return strings.Repeat(open, depth) + strings.Repeat("]", depth)
}

func TestSame(t *testing.T) {
	g := gomega.NewWithT(t)
	g.Expect(Same(`{a=1;b=[x]}`, `{ "b" = ["x";]; a = 1; }`)).To(gomega.BeTrue())
	for _, other := range []string{`{a=1u;b=[x;y]}`, `{a=1;b=[y;x]}`, `{a=1}`, `{a=1;c=[x;y]}`, `<k=v>{a=1;b=[x;y]}`, `{a=[1];b=[x;y]}`, `{`} {
		g.Expect(Same(`{a=1;b=[x;y]}`, other)).To(gomega.BeFalse(), other)
	}
}

func randomValue(r *rand.Rand, depth int) Value {
	text := func() string {
		b := make([]byte, r.IntN(5))
		for i := range b {
			b[i] = byte(r.UintN(256))
		}
		return string(b)
	}
	scalars := []Value{Entity{}, Bool(r.IntN(2) == 0), Int(r.Uint64()), Uint(r.Uint64()), Float(r.Int32()) / 8, Float(math.NaN()), String(text())}
	if depth == 0 {
		return scalars[r.IntN(len(scalars))]
	}
	m := Map{{"k", randomValue(r, depth-1)}, {"_" + text(), randomValue(r, 0)}}
	return []Value{m, List{m[0].Value, m[1].Value}, Attributed{m, scalars[r.IntN(len(scalars))]}}[r.IntN(3)]
}

// exact are the writers that lose nothing.
var exact = []func(Value) string{Compact, Exact, func(v Value) string { return string(Binary(v)) }}

func expectReadsBack(t *testing.T, want Value, writers ...func(Value) string) {
	t.Helper()
	for _, write := range writers {
		if got, err := Parse(write(want)); err != nil || !Equal(got, want) {
			t.Fatalf("%q was read as %v, %v", write(want), got, err)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		v := randomValue(r, i%5)
		expectReadsBack(t, v, Format)
		expectReadsBack(t, List{v, Float(math.Float64frombits(r.Uint64()))}, exact...)
		if strings.ContainsFunc(Compact(v), func(c rune) bool { return c < ' ' || c > '~' }) {
			t.Fatalf("%q is unfit for a header", Compact(v))
		}
	}
}

func TestWhatIsCutShortIsRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 300 {
		v := List{randomValue(r, i%4)}
		for _, text := range []string{Format(v), Compact(v), string(Binary(v))} {
			cut := text[:r.IntN(len(text))]
			_, err := Parse(cut)
			at, ok := errors.AsType[*SyntaxError](err)
			if lines := strings.Split(cut, "\n"); !ok || at.Line > len(lines) || at.Column < 1 || at.Column > len(lines[at.Line-1])+1 {
				t.Fatalf("%q gave %v", cut, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`<a=%true>{b=[1;2u;0.5;#;"\x00"]}`)
	f.Add(string(Binary(randomValue(rand.New(rand.NewPCG(5, 6)), 3))))
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse(text)
		if err != nil {
			return
		}
		expectReadsBack(t, value, exact...)
		// Texts are compared, not values, since Format rounds floats.
		written := Format(value)
		if again, err := Parse(written); err != nil || Format(again) != written {
			t.Fatalf("%q was written as %q, which reads as %v, %v", text, written, again, err)
		}
	})
}
