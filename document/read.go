package document

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name is what messages call the file at path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// ReadText reads a file, or standard input if path is Stdin, of at most limit
// bytes. A byte order mark is obeyed and dropped. The error is Mistakes.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := ReadBytes(path, limit)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, Mistakes{{Position{File: Name(path)}, err.Error()}}
	}
	return data, nil
}

// ReadBytes is ReadText without the decoding. Its error does not name the file.
func ReadBytes(path string, limit int64) ([]byte, error) {
	file := os.Stdin
	if path != Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, unreadable(err)
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is over the limit of %g MiB", float64(limit)/(1<<20))
	}
	return data, nil
}

func unreadable(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}
