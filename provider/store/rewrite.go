package store

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
)

// rewrites are the migrations that change what is inside documents, by their schema versions. They
// run on an older state, and on an older backup once it is loaded into today's tables.
// They work on plain JSON, so that they stay as they are when the Go types change.
var rewrites = map[int64]func(*Tx) error{
	8:  typeSentences,
	10: splitModels,
}

// upgradeTable does for a table of an older backup what the migrations in SQL do for a state.
func upgradeTable(t table) (_ table, upgradeRow func([]string) []string) {
	t.Name = cmp.Or(map[string]string{"furnishings": "agent_tasks", "operators": "credentials"}[t.Name], t.Name)
	withReports := slices.Equal(t.Columns, []string{"name", "overrides", "reported", "reports"})
	if t.Name != "machines" || !withReports && !slices.Equal(t.Columns, []string{"name", "overrides", "reported"}) {
		return t, func(row []string) []string { return row }
	}
	t.Columns = []string{"name", "overrides", "reports"}
	return t, func(row []string) []string {
		if withReports && row[3] != "[]" {
			return []string{row[0], row[1], row[3]}
		}
		return []string{row[0], row[1], "[" + row[2] + "]"}
	}
}

// object is a JSON object whose members are decoded only as they are needed.
type object map[string]jsontext.Value

// text returns a member that is a string, or "".
func (o object) text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text)
	return text
}

func (o object) set(key string, value any) {
	// Only strings, and objects that were read from JSON, come here.
	o[key], _ = json.Marshal(value, json.Deterministic(true))
}

// editEach edits the objects in a member that is a list, if it is there.
func (o object) editEach(key string, edit func(object)) error {
	if o[key] == nil {
		return nil
	}
	var list []object
	if err := json.Unmarshal(o[key], &list); err != nil {
		return err
	}
	for _, item := range list {
		edit(item)
	}
	o.set(key, list)
	return nil
}

// rewriteRows edits the rows of a table that match a condition. edit gets an object with a member for each of the
// columns, which hold JSON. The table's key is its column called name.
func (tx *Tx) rewriteRows(table string, columns []string, where string, edit func(row object) error) error {
	query, update := `SELECT name`, `UPDATE `+table+` SET name = name`
	for _, column := range columns {
		query += `, ` + column
		update += `, ` + column + ` = ?`
	}
	// Each row's arguments to the update. A connection cannot write while it reads.
	var edited [][]any
	err := tx.each(query+` FROM `+table+` WHERE `+where, nil, func(values []string) error {
		row := object{}
		for i, column := range columns {
			row[column] = jsontext.Value(values[1+i])
		}
		if err := edit(row); err != nil {
			return fmt.Errorf("%s %q: %w", table, values[0], err)
		}
		var args []any
		for _, column := range columns {
			args = append(args, string(row[column]))
		}
		edited = append(edited, append(args, values[0]))
		return nil
	})
	for i := 0; err == nil && i < len(edited); i++ {
		err = tx.exec(update+` WHERE name = ?`, edited[i]...)
	}
	return err
}

// edit changes a member that is an object.
func (o object) edit(key string, edit func(object) error) error {
	var member object
	if err := json.Unmarshal(o[key], &member); err != nil {
		return err
	}
	if member == nil {
		return fmt.Errorf("its %s is not an object", key)
	}
	err := edit(member)
	o.set(key, member)
	return err
}
