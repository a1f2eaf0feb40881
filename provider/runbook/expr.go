package runbook

import (
	"encoding/json/v2"
	"fmt"

	"github.com/berth-project/berth/provider"
)

// Expr is a value that may depend on where nodes are, and on what their steps gave. The zero Expr has no value.
type Expr struct {
	Function Function `json:"function,omitzero"`
	Text     string   `json:"text,omitzero"`
	Args     []Expr   `json:"args,omitempty"`
	// Keys go with the Args of a Map.
	Keys []string   `json:"keys,omitempty"`
	Ref  *Reference `json:"ref,omitzero"`
}

// Function is what an Expr does with its arguments.
type Function string

// The functions.
const (
	Literal   Function = "text" // its Text
	List      Function = "list"
	Map       Function = "map"
	Concat    Function = "concat"
	Join      Function = "join"      // a list, and what goes between its items
	Token     Function = "token"     // a text, the characters that divide it, and the index of a part
	Entry     Function = "entry"     // a list or map, and the indexes and keys that lead into it
	Input     Function = "input"     // its one argument, which is the value of the template's input Text, and is never shown
	Artifact  Function = "artifact"  // where the file Text is while the step runs
	Attribute Function = "attribute" // what Ref names, or else its argument
)

// Reference names an attribute, or an output of an operation.
type Reference struct {
	Node string `json:"node"`
	// Requirement and Target are set to mean one of the node's relationships.
	Requirement string `json:"requirement,omitzero"`
	Target      string `json:"target,omitzero"`
	// Instance is a position among the node's instances, or All. If it is empty, the nearest is meant.
	Instance  string `json:"instance,omitzero"`
	Operation string `json:"operation,omitzero"`
	Name      string `json:"name"`
}

// All is the Instance that gives a list, with a value for each.
const All = "ALL"

// Text makes a Literal.
func Text(text string) Expr { return Expr{Function: Literal, Text: text} }

// Encode fails on text that is not UTF-8.
func (e Expr) Encode() (provider.Expression, error) { return json.Marshal(e) }

// Decode reads what Encode wrote.
func Decode(text provider.Expression) (e Expr, err error) {
	if err := json.Unmarshal(text, &e, json.RejectUnknownMembers(true)); err != nil {
		return Expr{}, fmt.Errorf("this berth cannot read the expression: %w", provider.ErrUnsupported)
	}
	return e, e.check()
}

func (e Expr) check() error {
	wellFormed, known := map[Function]bool{
		"": true, Literal: true, List: true, Concat: true, Artifact: true,
		Map: len(e.Keys) == len(e.Args), Join: len(e.Args) == 2, Token: len(e.Args) == 3, Entry: len(e.Args) > 0,
		Input: len(e.Args) == 1, Attribute: e.Ref != nil && len(e.Args) <= 1,
	}[e.Function]
	if !known || !wellFormed {
		return fmt.Errorf("this berth cannot work out the function %q: %w", e.Function, provider.ErrUnsupported)
	}
	for _, argument := range e.Args {
		if err := argument.check(); err != nil {
			return err
		}
	}
	return nil
}

// Walk visits an expression, and then all within it.
func (e Expr) Walk(visit func(Expr)) {
	visit(e)
	for _, argument := range e.Args {
		argument.Walk(visit)
	}
}

// References lists all that it reads.
func (e Expr) References() (all []*Reference) {
	e.Walk(func(part Expr) {
		if part.Function == Attribute {
			all = append(all, part.Ref)
		}
	})
	return all
}
