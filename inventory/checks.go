package inventory

import (
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Check is the value of a field's check tag. It says what the field holds, and so how it is read and validated.
type Check string

// The checks that also change how a fleet file is read. ruleFor lists them all.
const (
	// CheckWord is a name that is not empty, such as a tag. A fleet file may separate several with commas.
	CheckWord Check = "word"
	// CheckNote is a sentence.
	CheckNote Check = "note"
	// CheckReason is a sentence whose presence means yes. A fleet file may write false for none.
	CheckReason Check = "reason"
)

const maxSpeedMbps = 100_000_000

// rule is what a Check stands for.
type rule struct {
	// fits reports whether validate can take a value of a type.
	fits     func(reflect.Type) bool
	validate validator
	parse    func(string) (string, error)
}

// validator adds what is wrong with a value to the problems, under the name key.
type validator func(p *problems, key string, value reflect.Value)

func ruleFor(check Check) (r rule, known bool) {
	switch check {
	case "name":
		return textRule((*problems).checkName), true
	case CheckWord:
		return rule{fits: isKind(reflect.String), validate: validateWord}, true
	case CheckNote, CheckReason:
		return textRule((*problems).checkNote), true
	case "zone":
		return textRule((*problems).checkZone), true
	case "domains":
		return rule{fits: isType[Domains], validate: validateDomains}, true
	case "ssh-argument":
		return textRule((*problems).checkSSHArgument), true
	case "arch":
		return parsedRule(ParseArch), true
	case "base":
		return parsedRule(ParseBase), true
	case "platform":
		return parsedRule(ParsePlatform), true
	case "cpus":
		return countRule(MaxCores), true
	case "mbps":
		return countRule(maxSpeedMbps), true
	case "memory":
		return sizeRule(MaxMem, 1), true
	case "memory-kib":
		return sizeRule(MaxMem, 1024), true
	case "disk":
		return sizeRule(MaxSize, 1), true
	case "nic":
		return partRule[NIC]("a NIC's "), true
	case "gpu":
		return partRule[GPU]("a GPU's "), true
	case "hardware":
		return optionalRule[Hardware](partRule[Hardware]("")), true
	case "huge-pages":
		return partRule[HugePages]("its huge pages' "), true
	case "disk-detail":
		return partRule[DiskDetail]("a disk's "), true
	case "disk-kind":
		return parsedRule(ParseDiskKind), true
	case "use":
		return partRule[Use]("a use's "), true
	case "allocation":
		return optionalRule[Allocation](partRule[Allocation]("its allocation's ")), true
	case "install":
		return optionalRule[Install](partRule[Install]("its install's ")), true
	case "lxd":
		return lxdRule(), true
	case "none":
		return rule{fits: func(reflect.Type) bool { return true }, validate: func(*problems, string, reflect.Value) {}}, true
	}
	return rule{}, false
}

func isKind(kind reflect.Kind) func(reflect.Type) bool {
	return func(t reflect.Type) bool { return t.Kind() == kind }
}

func isType[T any](t reflect.Type) bool { return t == reflect.TypeFor[T]() }

// textRule passes over empty text, which means unknown.
func textRule(check func(p *problems, key, text string)) rule {
	validate := func(p *problems, key string, value reflect.Value) {
		if text := value.String(); text != "" {
			check(p, key, text)
		}
	}
	return rule{fits: isKind(reflect.String), validate: validate}
}

func validateWord(p *problems, key string, value reflect.Value) {
	word := value.String()
	if word == "" {
		p.add("%s has an empty entry", key)
	}
	p.checkName(key, word)
}

// parsedRule is for a name with several spellings. Only Normalize refuses one that it does not know.
func parsedRule[T ~string](parse func(string) (T, error)) rule {
	r := textRule((*problems).checkName)
	r.fits = isType[T]
	r.parse = func(text string) (string, error) {
		value, err := parse(text)
		return string(value), err
	}
	return r
}

func countRule(limit int64) rule {
	validate := func(p *problems, key string, value reflect.Value) {
		if n := value.Int(); n < 0 || n > limit {
			p.add("%s is %d, and must be 0 (unknown) to %d", key, n, limit)
		}
	}
	return rule{fits: isKind(reflect.Int), validate: validate}
}

func sizeRule(limit Size, unitsPerMiB uint64) rule {
	validate := func(p *problems, key string, value reflect.Value) {
		if size := Size(value.Uint() / unitsPerMiB); size > limit {
			p.add("%s is %s, over the limit of %s; a bare number counts MiB, not bytes", key, size, limit)
		}
	}
	return rule{fits: isKind(reflect.Uint64), validate: validate}
}

// partRule checks each field of a struct by its own tag. Messages put the prefix before the field's key.
func partRule[T any](prefix string) rule {
	fields := FieldsOf(reflect.TypeFor[T]())
	for i := range fields {
		fields[i].Key = prefix + fields[i].Key
	}
	validate := func(p *problems, _ string, value reflect.Value) {
		for _, field := range fields {
			field.validate(p, field.Key, value.Field(field.Index))
		}
	}
	return rule{fits: isType[T], validate: validate}
}

// optionalRule applies a rule to what a pointer points to, if anything.
func optionalRule[T any](inner rule) rule {
	validate := func(p *problems, key string, value reflect.Value) {
		if !value.IsNil() {
			inner.validate(p, key, value.Elem())
		}
	}
	return rule{fits: isType[*T], validate: validate}
}

// lxdRule is like partRule, but its messages name the whole part.
func lxdRule() rule {
	fields := FieldsOf(reflect.TypeFor[LXD]())
	validate := func(p *problems, key string, value reflect.Value) {
		if value.IsNil() {
			return
		}
		if len(value.Interface().(*LXD).Pools) > MaxListLength {
			p.add("%s has over %d pools", key, MaxListLength)
			return
		}
		for _, field := range fields {
			field.validate(p, key, value.Elem().Field(field.Index))
		}
	}
	return rule{fits: isType[*LXD], validate: validate}
}

// eachEntry makes a validator for a list. It does not look into one that is too long.
func eachEntry(validate validator) validator {
	return func(p *problems, key string, list reflect.Value) {
		length := list.Len()
		if length > MaxListLength {
			p.add("%s has %d entries, over the limit of %d", key, length, MaxListLength)
			return
		}
		for i := range length {
			validate(p, key, list.Index(i))
		}
	}
}

// problems are the things wrong with one machine.
type problems []string

func (p *problems) add(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

func (p *problems) checkText(key, text string, limit int) {
	switch {
	case len(text) > limit:
		p.add("%s is over the limit of %d bytes", key, limit)
	case !printableASCII(text) && strings.ContainsFunc(text, unprintable):
		p.add("%s %q has a control character, or is not UTF-8", key, text)
	}
}

func (p *problems) checkName(key, text string) { p.checkText(key, text, MaxNameLength) }

func (p *problems) checkNote(key, text string) { p.checkText(key, text, MaxNoteLength) }

// checkZone refuses a comma, since no list of zones could name such a zone. A space is fine: MAAS allows it.
func (p *problems) checkZone(key, text string) {
	p.checkName(key, text)
	if strings.Contains(text, ",") {
		p.add("%s %.*q has a comma, but a machine is in one zone", key, MaxNameLength, text)
	}
}

// checkSSHArgument is for text that deploy tools hand to ssh, which would take a leading dash for an option.
func (p *problems) checkSSHArgument(key, text string) {
	p.checkName(key, text)
	if strings.HasPrefix(text, "-") || strings.Contains(text, " ") {
		p.add("%s %.*q may not start with a dash or hold a space", key, MaxNameLength, text)
	}
}

// printableASCII is the fast path: nearly all text passes it, and needs no decoding.
func printableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// unprintable characters could rewrite a terminal, a log or a script that shows them.
func unprintable(r rune) bool {
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
