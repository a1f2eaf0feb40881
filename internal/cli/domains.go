package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/berth-project/berth/inventory"
)

// addDomainFlag adds --domain, whose entries add up. Only with mayRemove can a name be empty.
func addDomainFlag(flags *pflag.FlagSet, domains *inventory.Domains, mayRemove bool) {
	usage := "put them in the failure domain `KIND=NAME`, such as rack=r1 (repeatable)"
	if mayRemove {
		usage += "; rack= makes their rack unknown"
	}
	flags.Func("domain", usage, func(text string) (err error) {
		if len(inventory.SplitList(text)) == 0 {
			return fmt.Errorf("%q is not KIND=NAME, such as rack=r1", text)
		}
		if *domains, err = inventory.ParseDomains(domains.String(), text); err != nil {
			return err
		}
		for _, kind := range domains.Kinds() {
			if (*domains)[kind] == "" && !mayRemove {
				return fmt.Errorf("%s needs a name", kind)
			}
		}
		return nil
	})
}
