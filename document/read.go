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
// bytes. A byte order mark selects the encoding, and is removed. The error is Mistakes.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := ReadBytes(path, limit)
	if err == nil {
		data, err = Decode(data)
	}
	if err != nil {
		return nil, Mistakes{{Position{File: Name(path)}, err.Error()}}
	}
	return data, nil
}

// Stream is ReadText for a file too large to hold: read is given its text, and
// its size if that is known. The error does not name the file.
func Stream(path string, read func(text io.Reader, size int64) error) error {
	return withFile(path, func(file *os.File) error {
		var size int64
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
		return read(transform.NewReader(file, decoder()), size)
	})
}

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// ReadBytes is ReadText without the decoding. Its error does not name the file.
func ReadBytes(path string, limit int64) ([]byte, error) {
	var data []byte
	err := withFile(path, func(file *os.File) (err error) {
		data, err = ReadAll(file, limit)
		return err
	})
	return data, err
}

func withFile(path string, read func(*os.File) error) (err error) {
	file := os.Stdin
	if path != Stdin {
		if file, err = os.Open(path); err != nil {
			return readError(err)
		}
		defer file.Close()
	}
	logRead(file)
	if err := read(file); err != nil {
		return readError(err)
	}
	return nil
}

func readError(err error) error {
	if _, ok := errors.AsType[tooLarge](err); ok {
		return err
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}
