package tosca

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// maxExpressionParts limits a template's expressions once its properties are written out in them, and the files that its operations name.
const maxExpressionParts = 500_000

// compiler turns one value into an expression. It works out at once all that does not depend on where nodes are, or on what steps give.
type compiler struct {
	*operationsReader
	what string
	// operationFiles are the operation's, for get_artifact to add to. An output has none.
	operationFiles map[string]string
	depth          int
}

// encode returns nil for no value.
func (c compiler) encode(value *document.Node, self owner) provider.Expression {
	expression := c.compile(value, self)
	if expression.Function == "" {
		return nil
	}
	encoded, err := expression.Encode()
	if err != nil {
		c.fail(value.At, "it is not UTF-8 text")
	}
	return encoded
}

func (c compiler) fail(at document.Position, format string, args ...any) runbook.Expr {
	c.Add(at, "%s: "+format, append([]any{c.what}, args...)...)
	return runbook.Expr{}
}

func (c compiler) compile(value *document.Node, self owner) runbook.Expr {
	if value.IsNull() || c.budget < 0 {
		return runbook.Expr{}
	}
	const bytesInPart = 32
	c.budget -= 1 + len(value.Text)/bytesInPart
	c.depth++
	switch {
	case c.budget < 0 || c.depth > document.MaxDepth:
		c.budget = -1
		return c.fail(value.At, "functions go round in a circle here, or the values are too large once they are written out")
	case isCall(value):
		return c.call(value.Fields[0], self)
	case value.Kind == document.List:
		return runbook.Expr{Function: runbook.List, Args: c.compileAll(value.Items, self)}
	case value.Kind == document.Map:
		entries := runbook.Expr{Function: runbook.Map}
		for _, f := range value.Fields {
			entries.Keys, entries.Args = append(entries.Keys, plainKey(value, f.Key)), append(entries.Args, c.compile(f.Value, self))
		}
		return entries
	}
	return runbook.Text(value.Text)
}

func (c compiler) compileAll(values []*document.Node, self owner) []runbook.Expr {
	compiled := make([]runbook.Expr, len(values))
	for i, value := range values {
		compiled[i] = c.compile(value, self)
	}
	return compiled
}

func (c compiler) call(call document.Field, self owner) runbook.Expr {
	args := c.compileAll(document.OneOrMore(call.Value), self)
	switch {
	case call.Key == "concat":
		return runbook.Expr{Function: runbook.Concat, Args: args}
	case call.Key == "join" && len(args) == 1:
		return runbook.Expr{Function: runbook.Join, Args: append(args, runbook.Text(""))}
	case call.Key == "join" && len(args) == 2:
		return runbook.Expr{Function: runbook.Join, Args: args}
	case call.Key == "token" && len(args) == 3:
		return runbook.Expr{Function: runbook.Token, Args: args}
	case arithmetic[call.Key] != nil || call.Key == "$length":
		return c.compile(c.evaluate(&document.Node{Kind: document.Map, Fields: []document.Field{call}, At: call.At}, self.node), self)
	}
	words, known := wordsOf(args)
	switch {
	case !known:
		return c.fail(call.At, "the arguments of %s must be known before anything runs", call.Key)
	case call.Key == "get_input" && len(words) > 0:
		return entryOf(c.templateInput(words[0], call.At, self), words[1:])
	case (call.Key == "get_property" || call.Key == "get_attribute") && len(words) > 1:
		return c.lookUp(query{function: call.Key, at: call.At}, self, words)
	case call.Key == "get_operation_output" && len(words) == 4:
		return c.operationOutput(call.At, self, words)
	case call.Key == "get_artifact" && len(words) > 1:
		return c.artifactPath(call.At, self, words)
	case slices.Contains(functions, call.Key) && call.Key != "get_nodes_of_type":
		return c.fail(call.At, "%s cannot take %d arguments", call.Key, len(args))
	}
	return c.fail(call.At, "berth cannot work out %s", call.Key)
}

// wordsOf gives the texts of some expressions, if each is a plain text or an input that is one.
func wordsOf(args []runbook.Expr) (words []string, known bool) {
	for _, arg := range args {
		if arg.Function == runbook.Input {
			arg = arg.Args[0]
		}
		if arg.Function != runbook.Literal {
			return nil, false
		}
		words = append(words, arg.Text)
	}
	return words, true
}

func entryOf(value runbook.Expr, path []string) runbook.Expr {
	if len(path) == 0 || value.Function == "" {
		return value
	}
	entry := runbook.Expr{Function: runbook.Entry, Args: []runbook.Expr{value}}
	for _, key := range path {
		entry.Args = append(entry.Args, runbook.Text(key))
	}
	return entry
}

func (c compiler) templateInput(name string, at document.Position, self owner) runbook.Expr {
	in := c.inputs[name]
	if in != nil && in.value.IsNull() && !isFalse(in.definition.Get("required")) {
		// The message is the same for each use, so that it is given once.
		c.Add(in.definition.At, "input %s has no default: give --input %[1]s=VALUE", name)
		return runbook.Expr{}
	}
	before := len(c.Mistakes)
	value := c.input(name, at)
	if value == nil {
		return runbook.Expr{}
	}
	// These messages may be stored, and the value may be a secret.
	for i := before; i < len(c.Mistakes); i++ {
		c.Mistakes[i].Message = strings.ReplaceAll(c.Mistakes[i].Message, value.Describe(), "its value")
	}
	return runbook.Expr{Function: runbook.Input, Text: name, Args: []runbook.Expr{c.compile(value, self)}}
}

func (c compiler) operationOutput(at document.Position, self owner, words []string) runbook.Expr {
	owners := c.entities(self, words[0])
	if len(owners) == 0 {
		return c.fail(at, "get_operation_output: %s", c.noSuchEntity(words[0]))
	}
	c.used = append(c.used, usedOutput{owners[0], words[2], words[3], at})
	ref := owners[0].reference(words[3])
	ref.Operation = words[2]
	return runbook.Expr{Function: runbook.Attribute, Ref: ref}
}

func (c compiler) artifactPath(at document.Position, self owner, words []string) runbook.Expr {
	if c.operationFiles == nil || len(words) > 2 && words[2] != "LOCAL_FILE" {
		return c.fail(at, "get_artifact gives a path in an operation's own folder, and takes no other location")
	}
	for _, of := range c.entities(self, words[0]) {
		if body, _ := c.artifactNamed(of.node, words[1]); body != nil {
			file, _ := c.addArtifact(c.operationFiles, c.readArtifact(document.NewString(words[1], at), of, "", c.what), c.what)
			return runbook.Expr{Function: runbook.Artifact, Text: pathOf(file)}
		}
	}
	return c.fail(at, "get_artifact: %s has no artifact %s", words[0], words[1])
}
