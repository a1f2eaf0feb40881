package providertest_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/providertest"
)

// asPlugin makes the test binary serve the engine instead of running tests.
const asPlugin = "BERTH_TEST_AS_PLUGIN"

func TestMain(m *testing.M) {
	if os.Getenv(asPlugin) != "" {
		plugin.Serve(engine.New())
		return
	}
	m.Run()
}

var ways = map[string]func(*testing.T) provider.Provider{
	"in process": func(*testing.T) provider.Provider { return engine.New() },
	"through the plugin": func(t *testing.T) provider.Provider {
		// The race detector otherwise waits a second at each exit.
		p, err := plugin.Load(t.Context(), os.Args[0], plugin.WithEnv(asPlugin+"=1", "GORACE=atexit_sleep_ms=0"), plugin.WithLog(t.Output()))
		if err != nil {
			t.Fatal(err)
		}
		return p
	},
}

func TestConformance(t *testing.T) {
	for name, open := range ways {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name == "in process" {
				t.Skip("the server's tests run the same suite on an engine in their own process")
			}
			providertest.Run(t, open)
		})
	}
}

// TestNewerState is not in the suite, since no call can make such a state.
func TestNewerState(t *testing.T) {
	config := provider.Config{State: t.TempDir()}
	db, err := sql.Open("sqlite", filepath.Join(config.State, "berth.db"))
	if err == nil {
		_, err = db.Exec(`CREATE TABLE berth_migrations AS SELECT 1000000 AS version_id`)
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	for name, open := range ways {
		p := open(t)
		if err = p.Configure(t.Context(), config); err == nil {
			_, err = p.Models(t.Context())
		}
		if err = errors.Join(err, p.Close()); !errors.Is(err, provider.ErrNewerState) {
			t.Errorf("%s: got %v, want %q", name, err, provider.ErrNewerState)
		}
	}
}
