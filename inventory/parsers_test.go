package inventory

import (
	"encoding/json/v2"
	"slices"
	"testing"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]Size{
		"0": 0, "512": 512, "512M": 512, "1.5G": 1536, "0.1G": 103, ".5g": 512,
		"4GB": 4 * GiB, "4 GiB\r\n": 4 * GiB, "4Gi": 4 * GiB, "2T": 2 * TiB, "1024P": MaxSize,
	} {
		got, err := ParseSize(text)
		if again, _ := ParseSize(got.String()); err != nil || got != want || again != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "G", "-1", "4K", "4B", "1,5G", "1e3", "NaN", "1025P", "18446744073709551615"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestSizeFromJSON(t *testing.T) {
	var got []Size
	if err := json.Unmarshal([]byte(`[512, "1G", null]`), &got); err != nil || !slices.Equal(got, []Size{512, GiB, 0}) {
		t.Errorf("got %v, %v", got, err)
	}
	if err := json.Unmarshal([]byte(`[true]`), &got); err == nil {
		t.Errorf("true was read as %v", got)
	}
}

func TestParseArch(t *testing.T) {
	for text, want := range map[string]Arch{
		"amd64/generic": AMD64, "X86_64\n": AMD64, "aarch64": ARM64, "ppc64le": PPC64EL, "ppc64": PPC64, "s390x": S390X,
		"": "", "sparc": "",
	} {
		if got, err := ParseArch(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseBase(t *testing.T) {
	for text, want := range map[string]Base{
		"Jammy": "ubuntu@22.04", "ubuntu@24.04/stable": "ubuntu@24.04", "ubuntu:20.04": "ubuntu@20.04",
		"ubuntu@noble": "ubuntu@24.04", "centos7": "centos@7", "debian@12": "debian@12",
		"": "", "22.04": "", "ubuntu": "", "ubuntu@": "", "zany": "",
	} {
		if got, err := ParseBase(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	if known, unknown := Base("ubuntu@22.04").Series(), Base("debian@12").Series(); known != "jammy" || unknown != "" {
		t.Errorf("the series are %q and %q", known, unknown)
	}
}
