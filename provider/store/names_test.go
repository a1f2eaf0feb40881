package store

import "testing"

func TestOpenCurrentDoesNotMigrate(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	opened, err := OpenCurrent(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	_ = opened.Close()
	if _, err := s.db.ExecContext(t.Context(), `DELETE FROM `+versionTable+` WHERE version_id = ?`, schemaVersion); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenCurrent(t.Context(), dir); err == nil {
		t.Error("an older state was opened")
	}
	if state, err := s.schemaState(t.Context()); state != outdated || err != nil {
		t.Errorf("the schema's state is %d (%v), want it outdated still", state, err)
	}
}
