package provider

import (
	"fmt"
	"slices"
)

// Erase says how a source is to erase the disks of a machine that it gets back. Empty leaves that as it was last asked.
type Erase string

// The ways to erase.
const (
	EraseNone   Erase = "none"   // berth asks for nothing, though the source may be set to erase
	EraseQuick  Erase = "quick"  // the start and end of each disk, which leaves the data recoverable
	EraseSecure Erase = "secure" // the drive's own secure erase, or else as EraseFull
	EraseFull   Erase = "full"   // every byte is overwritten
)

// ParseErase reads a way to erase.
func ParseErase(text string) (Erase, error) {
	erase := Erase(text)
	if !slices.Contains([]Erase{EraseNone, EraseQuick, EraseSecure, EraseFull}, erase) {
		return "", fmt.Errorf("%q is not a way to erase disks: use quick, secure, full or none", text)
	}
	return erase, nil
}

// Validate refuses anything but one of the constants, or empty.
func (e Erase) Validate() error {
	if e == "" {
		return nil
	}
	_, err := ParseErase(string(e))
	return err
}

// Wanted reports whether berth is to ask for an erasure.
func (e Erase) Wanted() bool { return e != "" && e != EraseNone }
