package document

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/transform"
)

// ReadFS is ReadBytes for a file of a file system, such as an archive.
func ReadFS(root fs.FS, path string, limit int64) ([]byte, error) {
	file, err := root.Open(path)
	if err != nil {
		return nil, readError(err)
	}
	defer file.Close()
	if onDisk, ok := file.(*os.File); ok {
		logRead(onDisk)
	}
	data, err := ReadAll(file, limit)
	if err != nil {
		return nil, readError(err)
	}
	return data, nil
}

// ReadAll reads a stream of at most limit bytes.
func ReadAll(stream io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

// tooLarge is the error for a file of over so many bytes.
type tooLarge int64

func (limit tooLarge) Error() string {
	return fmt.Sprintf("the file is over the limit of %g MiB", float64(limit)/(1<<20))
}

// Decode converts a file's bytes to text. A byte order mark selects the encoding, and is removed.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(decoder(), data)
	return text, err
}
