package access

import (
	"encoding/json/v2"
	"reflect"
	"strings"
	"testing"
)

func TestAGrantThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	for _, c := range []struct {
		grant Grant
		want  string
	}{
		{Grant{Role: Operator, Models: []string{"web", "web-*", "*-[a-c]?"}, Pools: []string{"Web", "default"}}, ""},
		{Grant{Role: Reader, Models: []string{"*"}}, ""},
		{Grant{}, "not a role"},
		{Grant{Role: "Admin"}, "not a role"},
		{Grant{Role: Admin, Models: []string{"web"}}, "an admin cannot be limited"},
		{Grant{Role: Reader, Pools: []string{"web"}}, "takes no machines"},
		{Grant{Role: Operator, Models: []string{""}}, "matches no model"},
		{Grant{Role: Operator, Models: []string{"web-[a"}}, "matches no model"},
		{Grant{Role: Operator, Models: []string{"web db"}}, "matches no model"},
		{Grant{Role: Operator, Pools: []string{"web*"}}, "in full"},
		{Grant{Role: Operator, Pools: []string{""}}, "in full"},
	} {
		if err := c.grant.Validate(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.grant, err, c.want)
		}
	}
}

func TestOnlyCredentialsStoredWithNoRoleAreAnAdmins(t *testing.T) {
	var old Credentials
	if err := json.Unmarshal([]byte(`{"name":"ops","key":"k","expires":"2030-01-01T00:00:00Z"}`), &old); err != nil || old.Role != Admin {
		t.Errorf("got %+v, %v", old, err)
	}
	// A record that was made with no role by mistake must not be read back as an admin's.
	for _, grant := range []Grant{{}, {Role: Reader, Models: []string{"web"}}} {
		var read Credentials
		text, err := json.Marshal(Credentials{Grant: grant})
		if err == nil {
			err = json.Unmarshal(text, &read)
		}
		if err != nil || !reflect.DeepEqual(read.Grant, grant) {
			t.Errorf("%+v is read back as %+v, %v", grant, read.Grant, err)
		}
	}
}

func TestAReplacementKeepsWhatItLeavesUnsaid(t *testing.T) {
	web, db, all := []string{"web"}, []string{"db"}, []string{All}
	team := Grant{Operator, web, web}
	for _, c := range []struct{ asked, old, want Grant }{
		{Grant{}, Grant{}, Grant{Role: DefaultRole}},
		{Grant{Models: all, Pools: all}, Grant{}, Grant{Role: DefaultRole}},
		{Grant{}, team, team},
		{Grant{Role: Operator}, team, team},
		{Grant{Pools: db}, team, Grant{Operator, web, db}},
		{Grant{Models: db}, team, Grant{Operator, db, web}},
		{Grant{Pools: all}, team, Grant{Operator, web, nil}},
		{Grant{Models: all}, team, Grant{Operator, nil, web}},
		{Grant{Models: web}, Grant{Role: Reader}, Grant{Reader, web, nil}},
		{Grant{Role: Reader}, team, Grant{Reader, web, nil}},
		{Grant{Role: Admin}, team, Grant{Role: Admin}},
	} {
		if got := c.asked.Over(c.old); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v over %+v: got %+v, want %+v", c.asked, c.old, got, c.want)
		}
	}
}

func TestAWriteWithNoNamesIsCounted(t *testing.T) {
	entry := Entry{What: []Write{{Kind: "imports", More: 1}, {Kind: "machines", Names: []string{"a"}, More: 2}}}
	if got, want := entry.Summary(), "wrote imports (1); wrote machines a and 2 more"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
