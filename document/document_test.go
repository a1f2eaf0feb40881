package document

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func parsed(text string) (documents string, mistakes Mistakes) {
	nodes, _ := Parse("f", []byte(text), &mistakes)
	var values []string
	for _, n := range nodes {
		values = append(values, string(n.JSON()))
	}
	return strings.Join(values, " "), mistakes
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  ``,
		"# only a comment\n---\n":           ``,
		"a: 1\r\n---\r\n---\r\nb: [x]\r\n":  `{"a":1} {"b":["x"]}`,
		"a: &x 1\n---\nb: *x":               `{"a":1} {"b":1}`,
		"{a: 1, 2: ~, null: []}":            `{"a":1,"2":null,"null":[]}`,
		"\t{\n\t\"a\": \"x\\/y\"}\n[1e3]":   `{"a":"x/y"} [1e3]`,
		`{"a": "\ud83d\ude00", "b": {}}`:    `{"a":"😀","b":{}}`,
		"[yes, Off, 'on', !!str no, y]":     `[true,false,"on","no",true]`,
		"[22.10, '22.10', 0755, 0x1f]":      `[22.10,"22.10",493,31]`,
		"[1_000, +.5, 1., 089, .inf]":       `[1000,0.5,1.0,89.0,".inf"]`,
		"- 123456789012345678901234567890":  `[123456789012345678901234567890]`,
		"[2024-01-02, 1:30, !!binary aGk=]": `["2024-01-02","1:30","hi"]`,

		"- &a {p: 1, q: 1}\n- &b {q: 2, r: 2}\n- {<<: [*a, *b], p: 3}": `[{"p":1,"q":1},{"q":2,"r":2},{"p":3,"q":1,"r":2}]`,
	} {
		if got, mistakes := parsed(text); got != want || mistakes != nil {
			t.Errorf("%q: got %s, %v; want %s", text, got, mistakes, want)
		}
	}
}

func TestParseMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	chain := "a0: &a0 []\n"
	wide := ""
	for i := 1; i < 200; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
		wide += fmt.Sprintf("k%d: 0\n", i)
	}
	for text, want := range map[string]string{
		"a: 1\nb: 2\na: 3":                    `f:3: "a" is given twice: first on line 1`,
		"0: a\n'0': b":                        `f:2: "0" is given twice`,
		"{\n\"a\": 1,\n\"a\": 2}":             `f:3: "a" is given twice: first on line 2`,
		wide + "k3: 0":                        `f:200: "k3" is given twice: first on line 3`,
		"a: {{ x }}":                          "f:1: a key cannot be a mapping",
		"a:\n  <<: 3":                         `f:2: what << merges must be a mapping`,
		"a: &a\n  b: *a":                      "f:2: the alias *a is inside its own anchor",
		"a: 1\nb: *c\nd: 1\n":                 "f:2: not valid YAML or JSON: unknown anchor",
		"a:\u00a01\nb: 2\n":                   "line 1 has a no-break space",
		"a:\n\tb: 1\n":                        "not tabs",
		"a: 1\nb: caf\xe9 noir\n":             "f:2: not valid YAML or JSON: invalid trailing UTF-8 octet (save the file as UTF-8)",
		`{"a": [1, 2`:                         "f:1: not valid YAML or JSON",
		"```yaml\na: 1\n```\n":                "line 1 has a Markdown fence",
		"// note\na: 1\n":                     "line 1 has a comment",
		"a:\n  // note\n  b: 1\n":             "line 2 has a comment",
		"{\n\"a\": [ // note\n{\"b\": 1}]}\n": "line 2 has a comment",
		strings.Repeat("\n", MaxValues+1):     "3000000 lines or values",
		`{"a": 1`:                             "f:1: not valid YAML or JSON",
		bomb:                                  "aliases expand to over the limit of 64 MiB",
		chain:                                 "f:100: values are nested over the limit of 100 levels",
		strings.Repeat("[", 50_000):           "nested over the limit",

		strings.Repeat("[", 101) + strings.Repeat("]", 101):     "nested over the limit",
		"z: 0\na:\n  b:\n    c: 1\n    d: 1\n   e: 1\n  f: 1\n": "f:6: not valid YAML or JSON: did not find expected key",
	} {
		if _, mistakes := parsed(text); len(mistakes) != 1 || !strings.Contains(mistakes.Error(), want) {
			t.Errorf("%.40q: got %q, want %q", text, mistakes.Error(), want)
		}
	}
}

func TestAccessorsRecordMistakes(t *testing.T) {
	var ms Mistakes
	documents, _ := Parse("f", []byte("a: ' 007 '\nb: [x]\nc:\n"), &ms)
	root := documents[0]
	if ms.Text(root.Get("a"), "a") != "007" || len(ms.Items(root.Get("b"), "b")) != 1 ||
		ms.Fields(root.Get("c"), "c") != nil || ms.Text(root.Get("d").Get("e"), "e") != "" || ms != nil {
		t.Fatalf("misread %s: %v", root.JSON(), ms)
	}
	ms.Items(root.Get("a"), "a")
	ms.Text(root.Get("b"), "b")
	if want := "f:1: a must be a list, not \" 007 \"\nf:2: b must be a single value, not a list"; ms.Error() != want {
		t.Errorf("got %q, want %q", ms.Error(), want)
	}
}

func TestReadText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if _, err := ReadText(path, 8); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Errorf("a missing file: %v", err)
	}
	for content, want := range map[string]string{
		"ab": "ab", "\xef\xbb\xbfab": "ab", "\xff\xfea\x00b\x00": "ab", "\xfe\xff\x00a\x00b": "ab", "123456789": "",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadText(path, 8); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

func TestWrite(t *testing.T) {
	v := struct {
		Z []string       `json:"z"`
		A map[string]any `json:"a"`
	}{
		[]string{"yes", "22.10", "52:54:00:12:34:56", "2024-01-02", "", "~", "=", "8G", "lxd:0", "two\nlines\n"},
		map[string]any{"on": nil, "0": true, "e": jsontext.Value("1e5"), "f": []int{}},
	}
	var out bytes.Buffer
	want := `z:
  - "yes"
  - "22.10"
  - "52:54:00:12:34:56"
  - "2024-01-02"
  - ""
  - "~"
  - "="
  - 8G
  - lxd:0
  - |
    two
    lines
a:
  "0": true
  e: 1.0e+5
  f: []
  "on": null
`
	if err := WriteYAML(&out, v); err != nil || out.String() != want {
		t.Errorf("got %s, %v", &out, err)
	}
	out.Reset()
	if err := WriteJSON(&out, map[string]int{"b": 1, "a": 2}); err != nil || out.String() != "{\n  \"a\": 2,\n  \"b\": 1\n}\n" {
		t.Errorf("got %s, %v", &out, err)
	}
}

func TestAnyStringRoundTrips(t *testing.T) {
	pieces := []string{"\n", "\n", " ", "\t", "\r", "a", "1", "0", ".", ":", "#", "-", "'", `"`, `\`, "<<", "no", "é", "\u2028", "\u0085", "\ufeff", "\x00", "---", "_", "e"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		v := map[string]any{"k": []any{text, map[string]string{text: text}}}
		var out bytes.Buffer
		if err := WriteYAML(&out, v); err != nil {
			t.Fatal(err)
		}
		want, _ := json.Marshal(v)
		if got, mistakes := parsed(out.String()); got != string(want) {
			t.Fatalf("%q was written as\n%s\nand read as %s, %v", text, &out, got, mistakes)
		}
	}
}
