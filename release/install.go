package main

import (
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// install puts this machine's programs, man pages, completions and Terraform provider under a prefix.
func install(scratch, prefix string) error {
	b, err := compile(scratch, runtime.GOOS, runtime.GOARCH, append(programs, terraformProgram)...)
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
	if err := addTerraform(files, b); err != nil {
		return err
	}
	if err := files.write(prefix); err != nil {
		return err
	}
	bin := filepath.Join(prefix, "bin")
	log.Printf("installed berth %s in %s", b.version, bin)
	log.Printf("installed its Terraform provider as version %s in %s", b.mirrorVersion(), filepath.Join(prefix, mirrorFolder))
	if !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
		log.Printf("%s is not on your PATH", bin)
	}
	return nil
}
