package document

import (
	"bytes"
	"errors"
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
func ReadAll(stream io.Reader, limit int64) ([]byte, error) { return ReadSized(stream, 0, limit) }

// ReadSized is ReadAll for a stream that is likely to have a size. It reads in pieces and joins them only
// at the end, so that refusing an endless stream takes no more memory than the limit.
func ReadSized(stream io.Reader, size, limit int64) ([]byte, error) {
	const maxPiece = 4 << 20
	var pieces [][]byte
	total := int64(0)
	for next := size + bytes.MinRead; total <= limit; next = min(2*next, maxPiece) {
		piece := make([]byte, min(next, limit+1-total))
		filled := 0
		var err error
		// io.ReadFull would not tell the stream's end from an error of a truncated archive.
		for filled < len(piece) && err == nil {
			var n int
			n, err = stream.Read(piece[filled:])
			filled += n
		}
		pieces = append(pieces, piece[:filled])
		total += int64(filled)
		switch {
		case err == nil || total > limit:
		case !errors.Is(err, io.EOF):
			return nil, err
		case len(pieces) == 1:
			return pieces[0], nil
		default:
			return bytes.Join(pieces, nil), nil
		}
	}
	return nil, tooLarge(limit)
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
