package ssh

import "testing"

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]Target{
		"node01":                    {Host: "node01"},
		"\tSSH:ubuntu@Node01.lab\r": {User: "ubuntu", Host: "Node01.lab"},
		"ssh://me@corp.example@a:2": {User: "me@corp.example", Host: "a", Port: "2"},
		"root@2001:db8::1":          {User: "root", Host: "2001:db8::1"},
		"[2001:db8::1]":             {Host: "2001:db8::1"},
		"[fe80::1%eth0]:2222":       {Host: "fe80::1%eth0", Port: "2222"},
	} {
		got, err := ParseTarget(text)
		if again, _ := ParseTarget(got.String()); err != nil || got != want || again != want {
			t.Errorf("%q: got %+v, %v, and %+v from its text", text, got, err, again)
		}
	}
	for _, text := range []string{
		"", "ssh:", "@a", "a@", "-oProxyCommand=id", "-l@a", "u@-F", "a b", "a;id", "$(id)@a", "a\nb", "a:0", "a:65536", "a:ssh", "fe80::1%`id`",
	} {
		if got, err := ParseTarget(text); err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}
