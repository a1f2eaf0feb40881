//go:build integration && linux

package terraform_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestRoles(t *testing.T) {
	t.Parallel()
	server := rig.Serve(t, rig.ServerOptions{})
	as := func(name string, grant ...string) *site {
		path := filepath.Join(t.TempDir(), "credentials.json")
		server.Berth(t, append([]string{"credentials", "issue", name, "--out", path}, grant...)...)
		return &site{t, server.State, fmt.Sprintf("provider \"berth\" {\n  server = %q\n  credentials = %q\n}\n", server.Address, path)}
	}
	model := func(name string, units int) string {
		return fmt.Sprintf("resource \"berth_model\" \"m\" {\n  name = %q\n  applications = { shop = { units = %d } }\n}\n", name, units)
	}
	refused := func(tf *rig.Tofu, configuration string, why ...string) {
		t.Helper()
		tf.Write("main.tf", configuration)
		got := tf.Run("apply", "-auto-approve")
		storetest.Equal(t, got.Code, 1)
		mentions(t, got.Stdout+got.Stderr, why...)
	}
	web := as("web", "--models", "web*", "--pools", "web")
	web.stock(2)
	web.berth("", "machines", "set", "node03", "node04", "--pool", "web")
	tf := web.configure(model("web", 2))
	refused(tf, model("db", 1), "the credentials are for the models web*")
	refused(tf, model("web", 3), "take machines only from web")
	refused(tf, "resource \"berth_machine\" \"m\" {\n  name = \"new\"\n}\n", "needs the role admin")
	tf.Write("main.tf", model("web", 2))
	tf.Must("apply", "-auto-approve")
	storetest.Equal(t, sortedValues(web.machinesOf("web")), []string{"node03", "node04"})

	reading := as("reader", "--role", "reader").configure("data \"berth_model\" \"m\" {\n  name = \"web\"\n}\noutput \"ok\" {\n  value = data.berth_model.m.ok\n}\n")
	mentions(t, reading.Must("apply", "-auto-approve"), "ok = true", "withheld")
	refused(reading, model("new", 1), "needs the role operator")

	tf.Must("destroy", "-auto-approve")
	web.hasNoModels()
}
