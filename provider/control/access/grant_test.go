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
