package document

import (
	"strings"
	"testing"
)

func TestNestedListsCountAsValues(t *testing.T) {
	_, mistakes := parsed(strings.Repeat(strings.Repeat("- ", 50)+"1\n", MaxValues/50+1))
	if !strings.Contains(mistakes.Error(), "lines or values") {
		t.Errorf("the mistakes are %q, want the limit", mistakes)
	}
}

func TestAHugeNumberStaysText(t *testing.T) {
	digits := "0x" + strings.Repeat("f", 2000)
	if got, _ := parsed("!!int " + digits); got != `"`+digits+`"` {
		t.Errorf("it is read as %.40s", got)
	}
}
