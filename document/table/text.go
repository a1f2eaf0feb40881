package table

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/berth-project/berth/document/lazy"
)

// IsBlank reports whether a cell is empty, or holds what people type for nothing: dashes, ? or n/a.
func IsBlank(cell string) bool {
	return strings.Trim(cell, "-–—?") == "" || strings.EqualFold(cell, "n/a")
}

// IsLiteral reports whether a cell starts with an apostrophe, with which a spreadsheet marks text.
func IsLiteral(cell string) bool { return strings.HasPrefix(cell, "'") }

// Literal marks a text so that a spreadsheet, and Text, take it as it is.
func Literal(text string) string { return "'" + protectSemicolons(text) }

var (
	// formulaError matches what a spreadsheet shows for a formula that failed, such as #REF! and #N/A.
	formulaError = lazy.Regexp(`^#(?:N/A|NV|[A-Z/0]+[!?]|#{2,})$`)
	// roundedNumber matches what a spreadsheet makes of a long string of digits.
	roundedNumber = lazy.Regexp(`^\d(?:[.,]\d+)?E\+\d\d$`)
)

// Text gives the text of a cell, and undoes Protect and Literal. It refuses what a spreadsheet has spoilt.
func Text(cell string) (string, error) {
	switch {
	case !utf8.ValidString(cell):
		return "", errors.New(`the text is not UTF-8: save the file as "CSV UTF-8"`)
	case IsLiteral(cell):
		return strings.ReplaceAll(cell[1:], ";'", ";"), nil
	case strings.HasPrefix(cell, "#") && formulaError().MatchString(cell):
		return "", fmt.Errorf("%.60q is a spreadsheet's error: mend its formula, or empty the cell", cell)
	case len(cell) > 2 && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`): // how other programs keep 007 as text
		return cell[2 : len(cell)-1], nil
	case strings.HasPrefix(cell, "="):
		return "", fmt.Errorf("%.60q is a formula: save its value, or put an apostrophe before it", cell)
	}
	return norm.NFC.String(cell), nil
}

// CheckNotRounded refuses a cell of text, such as a serial number, that a spreadsheet has taken for a number and rounded.
func CheckNotRounded(cell string) error {
	if strings.Contains(cell, "E+") && roundedNumber().MatchString(cell) {
		return fmt.Errorf("%q has lost digits in a spreadsheet: format the column as text, and enter it again", cell)
	}
	return nil
}

// formulaStarts are the characters with which some spreadsheet starts a formula.
const formulaStarts = "=+-@\t\r\n＝＋－＠"

const months = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?`

var (
	// converted matches what a spreadsheet takes for a number, a date, a time or a truth value, and saves in another form.
	converted = lazy.Regexp(`(?i)^(?:[$€£(]?[\d.,][\d.,:/ %)-]*(?:e[-+]?\d+| ?[ap]m?)?|(?:\d+[ ./-]*)?` + months + `[\d ,./-]*|true|false)$`)
	// smallInteger matches the numbers that it saves as they were.
	smallInteger = lazy.Regexp(`^(?:0|[1-9]\d{0,9})$`)
	// Where the separator is a semicolon, a spreadsheet starts a new cell after each one, whatever the quotes.
	cellAfterSemicolon = lazy.Regexp(`;([ "]*['=+@＝＋－＠-])`)
)

func protectSemicolons(text string) string {
	return cellAfterSemicolon().ReplaceAllString(text, ";'$1")
}

// Protect gives a cell that no spreadsheet runs or converts, and from which Text gives the text again.
func Protect(text string) string {
	if text == "" {
		return ""
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, ` "`))
	read, err := Text(text)
	if read != text || err != nil || IsBlank(text) || strings.ContainsRune(formulaStarts+"\ufeff", first) || isConverted(text) ||
		strings.Contains(text, ";") && cellAfterSemicolon().MatchString(text) {
		return Literal(text)
	}
	return text
}

func isConverted(text string) bool {
	if !converted().MatchString(text) || smallInteger().MatchString(text) {
		return false
	}
	// 192.168.100.200 is a number where a point separates thousands.
	_, err := netip.ParseAddr(text)
	return err != nil || !strings.Contains(text, ".") || grouped().MatchString(text)
}
