package imports_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// eachNode visits the syntax of every Go file that people write. name is from the top of the checkout.
func eachNode(t *testing.T, visit func(name string, at token.Position, node ast.Node)) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(rig.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, ".pb.go") {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, filepath.Join(rig.Root(), name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			visit(name, files.Position(node.Pos()), node)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// A header may declare a value and test it, or assign err and test that. Any other action gets a line of its own.
func TestNoActionsInHeaders(t *testing.T) {
	eachNode(t, func(_ string, at token.Position, node ast.Node) {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		}
		if header == nil {
			return
		}
		if assignment, ok := header.(*ast.AssignStmt); ok {
			last, _ := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
			if assignment.Tok == token.DEFINE || len(assignment.Rhs) == 1 && last != nil && last.Name == "err" {
				return
			}
		}
		t.Errorf("%s: put this action on a line of its own", at)
	})
}

func TestOnlyTheStateMachineMovesInstances(t *testing.T) {
	eachNode(t, func(name string, at token.Position, node ast.Node) {
		assignment, ok := node.(*ast.AssignStmt)
		if !ok || strings.HasSuffix(name, "_test.go") || name == "provider/lifecycle/lifecycle.go" {
			return
		}
		for _, target := range assignment.Lhs {
			field, ok := target.(*ast.SelectorExpr)
			if !ok {
				continue
			}
			// Outside provider/, and in a Progress, State is something else.
			owner, _ := field.X.(*ast.Ident)
			isInstanceState := field.Sel.Name == "State" && strings.HasPrefix(name, "provider/") && (owner == nil || owner.Name != "progress")
			if isInstanceState || field.Sel.Name == "Owned" || field.Sel.Name == "Condition" {
				t.Errorf("%s: only package lifecycle sets %s", at, field.Sel.Name)
			}
		}
	})
}
