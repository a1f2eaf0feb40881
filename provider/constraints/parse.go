package constraints

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
)

// MaxLength is the longest string of constraints, in bytes.
const MaxLength = 4096

// wordPattern splits on white space that no backslash escapes.
var wordPattern = lazy.Regexp(`(?:\\ |[^\s\p{Zs}])+`)

// Parse reads key=value words. The error joins one for each bad word, and the
// Value then holds the good ones.
func Parse(text string) (Value, error) {
	if len(text) > MaxLength {
		return Value{}, fmt.Errorf("constraints are over the limit of %d bytes", MaxLength)
	}
	var v Value
	var mistakes []error
	for _, word := range split(text) {
		term, err := parseTerm(word)
		if _, twice := v.Get(term.Key); err == nil && twice {
			err = fmt.Errorf("%s is given twice", term.Key)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("constraint %q: %w", word, err))
			continue
		}
		v = v.With(term)
	}
	return v, errors.Join(mistakes...)
}

// MustParse is Parse for constraints that are written in a program.
func MustParse(text string) Value {
	v, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

// split keeps "tags=a, b" together, since a word without = can mean nothing else there.
func split(text string) []string {
	var words []string
	for _, word := range wordPattern().FindAllString(text, -1) {
		word = strings.ReplaceAll(word, `\ `, " ")
		if last := len(words) - 1; last >= 0 && strings.HasSuffix(words[last], ",") && !strings.Contains(word, "=") {
			words[last] += word
			continue
		}
		words = append(words, word)
	}
	return words
}

func parseTerm(word string) (Term, error) {
	name, value, ok := strings.Cut(word, "=")
	if !ok || name == "" {
		return Term{}, errors.New("write key=value, with no spaces around the =")
	}
	if strings.ContainsAny(word, `"'`) || strings.ContainsFunc(word, unicode.IsControl) {
		return Term{}, errors.New(`quotes and control characters are not allowed; write a space in a value as "\ "`)
	}
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	key, aliased := aliases[name]
	if !aliased {
		key = Key(name)
	}
	at := position(key)
	if at < 0 {
		return Term{}, fmt.Errorf("unknown key %s%s", name, spelling.Hint(name, keyNames()))
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return Term{Key: key}, nil
	}
	if strings.HasSuffix(value, `\`) {
		return Term{}, errors.New("a value cannot end in a backslash")
	}
	// Otherwise pool=a,mem=8G would be read as a pool, and lose its mem.
	if _, rest, _ := strings.Cut(value, ","); key != SchedulerHints && strings.Contains(rest, "=") {
		return Term{}, errors.New("separate constraints with spaces, not commas")
	}
	term, err := grammar[at].read(value)
	term.Key = key
	return term, err
}

func keyNames() []string {
	names := make([]string, len(grammar))
	for i, r := range grammar {
		names[i] = string(r.key)
	}
	return names
}
