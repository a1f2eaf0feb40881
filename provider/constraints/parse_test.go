package constraints

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "",
		"mem=8192 cpu=1.0 arch=x86_64":       "arch=amd64 cores=1 mem=8G",
		" Mem=4gb\tROOT_DISK=1.5GiB\r\n":     "mem=4G root-disk=1536M",
		"cpu-cores=2\u00a0mem=0.1G":          "cores=2 mem=103M",
		"cpu=1.5 arch=ppc64":                 "arch=ppc64el cores=2",
		"maas-tags=a,^b,a, c maas-name=n1":   "tags=a,^b,c maas-name=n1",
		`zones=rack\ 1,az2 spaces=^public`:   `spaces=^public zones=rack\ 1,az2`,
		"mem= cores=0 tags=":                 "cores= mem= tags=",
		"platform=vm pool=p features=kvm":    "features=kvm pool=p platform=vm",
		"allocate-public-ip=True image-id=X": "allocate-public-ip=true image-id=X",
		"virt-type=Virtual-Machine":          "virt-type=virtual-machine",
	} {
		if v, err := Parse(text); err != nil || v.String() != want {
			t.Errorf("%q: got %q, %v; want %q", text, v, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"men=4G":                         "did you mean mem?",
		"mem = 4G":                       "no spaces around",
		"$CONSTRAINTS":                   "write key=value",
		"cores=2 cpu-cores=4":            "cores is given twice",
		"cores=-1":                       "zero or more",
		"cores=1e3":                      "zero or more",
		"cores=99999999999":              "over the limit",
		"mem=4K":                         "not a size",
		"arch=sparc":                     "not an architecture",
		"zones=^az1":                     "cannot be forbidden",
		"tags=^":                         "not a name",
		`tags="a b"`:                     "quotes",
		"allocate-public-ip=maybe":       "not true or false",
		"pool=a,mem=8G":                  "not commas",
		"arch=amd64/generic,mem=8G":      "not commas",
		strings.Repeat(" ", MaxLength+1): "over the limit",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestParseKeepsTheGoodWords(t *testing.T) {
	v, err := Parse("mem=x cores=2 arch=y")
	if err == nil || v.String() != "cores=2" || strings.Count(err.Error(), "constraint ") != 2 {
		t.Errorf("got %q, %v", v, err)
	}
}

func TestInherit(t *testing.T) {
	own := MustParse("mem= tags=a")
	got := own.Inherit(MustParse("cores=2 mem=8G tags=b"))
	if !got.Equal(MustParse("cores=2 mem= tags=a")) || own.String() != "mem= tags=a" {
		t.Errorf("%q became %q", own, got)
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	pieces := []string{" tags=", " zones=", " mem=", " pool=", " cores=", "a", "1", "1", "G", ".", ",", "^", " ", `\ `, `\`, "="}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := pieces[random.IntN(5)]
		for range random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		v, _ := Parse(text)
		if again, err := Parse(v.String()); err != nil || !again.Equal(v) {
			t.Fatalf("%q is written as %q, which reads as %q, %v", text, v, again, err)
		}
	}
}
