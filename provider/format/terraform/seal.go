package terraform

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/berth-project/berth/provider/layout"
)

// seal starts a configuration with a line by which a later export can tell that nobody has edited it.
func seal(body []byte) []byte {
	sum := sha256.Sum256(body)
	return append(fmt.Appendf(nil, "# Written by berth export, which replaces it only until it is edited (%x).\n", sum[:8]), body...)
}

// ErrEdited is for a file that is not just as an export wrote it.
var ErrEdited = errors.New("it is not from berth export, or has been edited since")

// Dropped lists the resources that an earlier export has and this one lacks. Terraform destroys those, whatever their blocks said.
func (e *Export) Dropped(earlier []byte) ([]string, error) {
	if _, body, _ := bytes.Cut(earlier, []byte("\n")); !bytes.Equal(seal(body), earlier) {
		return nil, ErrEdited
	}
	kept := layout.SetOf(resourcesIn(e.Text))
	return slices.DeleteFunc(resourcesIn(earlier), func(at string) bool { return kept[at] }), nil
}

func resourcesIn(configuration []byte) (addresses []string) {
	file, _ := hclsyntax.ParseConfig(configuration, "", hcl.InitialPos) // an export wrote it
	content, _, _ := file.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "resource", LabelNames: []string{"type", "name"}}}})
	for _, block := range content.Blocks {
		addresses = append(addresses, block.Labels[0]+"."+block.Labels[1])
	}
	return addresses
}
