package main

import (
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// install puts this machine's programs, man pages and completions under a prefix.
func install(scratch, prefix string) error {
	b, err := compile(scratch, runtime.GOOS, runtime.GOARCH, programs...)
	if err != nil {
		return err
	}
	files, err := manual(b)
	if err != nil {
		return err
	}
	for _, program := range programs {
		if err := files.copy("bin/"+program, b.path(program)); err != nil {
			return err
		}
	}
	if err := files.write(prefix); err != nil {
		return err
	}
	bin := filepath.Join(prefix, "bin")
	log.Printf("installed berth %s in %s", b.version, bin)
	if !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
		log.Printf("%s is not on your PATH", bin)
	}
	return nil
}
