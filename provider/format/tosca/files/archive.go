package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// The limits of a CSAR, which is read in memory and never unpacked on disk.
const (
	MaxArchiveSize  = 256 << 20 // both packed and unpacked
	MaxArchiveFiles = 10_000
	// MaxArchiveRatio is how many times its own size an archive may unpack to, once that is over ratioFloor.
	MaxArchiveRatio = 100
	ratioFloor      = 16 << 20

	maxPathLength = 1024
)

const (
	zipSignature      = "PK\x03\x04"
	emptyZipSignature = "PK\x05\x06"
	zipEntrySignature = "PK\x01\x02"
	gzipSignature     = "\x1f\x8b"
	tarSignatureAt    = 257
	// signatureSize is how much of a file isArchive needs.
	signatureSize = tarSignatureAt + 8
)

func isArchive(start []byte) bool {
	return isZip(start) || bytes.HasPrefix(start, []byte(gzipSignature)) ||
		len(start) >= signatureSize && slices.Contains([]string{"ustar\x0000", "ustar  \x00"}, string(start[tarSignatureAt:signatureSize]))
}

func isZip(start []byte) bool {
	return bytes.HasPrefix(start, []byte(zipSignature)) || bytes.HasPrefix(start, []byte(emptyZipSignature))
}

var errTooManyFiles = fmt.Errorf("the archive is over the limit of %d files", MaxArchiveFiles)

func damaged(err error) error { return fmt.Errorf("the archive is damaged, or is no CSAR: %w", err) }

// openArchive checks a zip file or a tarball, and returns its files.
func openArchive(data []byte) (fs.FS, error) {
	check := archiveCheck{room: min(MaxArchiveSize, max(ratioFloor, MaxArchiveRatio*uint64(len(data)))), isFolder: map[string]bool{}}
	read := readTar
	if isZip(data) {
		read = readZip
	}
	archive, err := read(data, &check)
	if err != nil {
		return nil, err
	}
	return unwrap(archive)
}

// archiveCheck holds an archive's entries to the limits, and to paths that mean one file inside it.
type archiveCheck struct {
	room     uint64 // the bytes that it may still unpack to
	entries  int
	isFolder map[string]bool // by path
}

func (c *archiveCheck) add(name string, mode fs.FileMode, size uint64) error {
	c.entries++
	clean := path.Clean(strings.ReplaceAll(name, `\`, "/")) // as Windows writes them
	wasFolder, seen := c.isFolder[clean]
	switch {
	case c.entries > MaxArchiveFiles:
		return errTooManyFiles
	case size > c.room:
		return fmt.Errorf("unpacked, the archive is over the limit of %d MiB, or of %d times its size", MaxArchiveSize>>20, MaxArchiveRatio)
	case len(name) > maxPathLength:
		return fmt.Errorf("a path in the archive is over the limit of %d bytes", maxPathLength)
	case !fs.ValidPath(clean) || clean == "." && !mode.IsDir():
		return fmt.Errorf("the archive holds %q, which is no path inside it", name)
	case !mode.IsRegular() && !mode.IsDir():
		return fmt.Errorf("the archive holds %q, which is a link or a device: pack the file itself", name)
	case seen && (!wasFolder || !mode.IsDir()):
		return fmt.Errorf("the archive holds %q twice", name)
	}
	c.room -= size
	c.isFolder[clean] = mode.IsDir()
	return nil
}

func readZip(data []byte, check *archiveCheck) (*zip.Reader, error) {
	// The reader lists every entry before any can be counted. The slack is for archives stored inside this one.
	const slack = 10
	if bytes.Count(data, []byte(zipEntrySignature)) > slack*MaxArchiveFiles {
		return nil, errTooManyFiles
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, damaged(err)
	}
	for _, f := range archive.File {
		const encrypted = 1
		if f.Flags&encrypted != 0 {
			return nil, errors.New("the archive is encrypted: pack it again without a password")
		}
		// The reader fails a file that turns out larger than this.
		if err := check.add(f.Name, f.Mode(), f.UncompressedSize64); err != nil {
			return nil, err
		}
	}
	archive.File = slices.DeleteFunc(archive.File, func(f *zip.File) bool { return path.Clean(f.Name) == "." })
	return archive, nil
}

// readTar copies a tarball into a zip file, which unlike it can be read in any order.
func readTar(data []byte, check *archiveCheck) (*zip.Reader, error) {
	var stream io.Reader = bytes.NewReader(data)
	if bytes.HasPrefix(data, []byte(gzipSignature)) {
		unpacked, err := gzip.NewReader(stream)
		if err != nil {
			return nil, damaged(err)
		}
		stream = unpacked
	}
	// Headers take room too, and the reader passes over any number of extended ones.
	const headerSize = 4096
	stream = io.LimitReader(stream, int64(check.room)+MaxArchiveFiles*headerSize)
	var copied bytes.Buffer
	in, out := tar.NewReader(stream), zip.NewWriter(&copied)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, damaged(err)
		}
		if err := copyTarEntry(out, in, header, check); err != nil {
			return nil, err
		}
	}
	// gzip's checksum comes after the end of the tarball.
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return nil, damaged(err)
	}
	if err := out.Close(); err != nil {
		return nil, err
	}
	return zip.NewReader(bytes.NewReader(copied.Bytes()), int64(copied.Len()))
}

func copyTarEntry(out *zip.Writer, in io.Reader, header *tar.Header, check *archiveCheck) error {
	mode := header.FileInfo().Mode()
	switch header.Typeflag {
	case tar.TypeXGlobalHeader: // git archive's note of the commit
		return nil
	case tar.TypeLink:
		mode |= fs.ModeSymlink
	}
	if err := check.add(header.Name, mode, uint64(header.Size)); err != nil || mode.IsDir() {
		return err
	}
	entry := &zip.FileHeader{Name: path.Clean(header.Name)}
	entry.SetMode(mode)
	file, err := out.CreateHeader(entry)
	if err == nil {
		_, err = io.Copy(file, in)
	}
	if err != nil {
		return damaged(err)
	}
	return nil
}

// unwrap steps into the folder that an archive holds, if it holds nothing else: people pack the folder as often as its files.
func unwrap(archive fs.FS) (fs.FS, error) {
	top, err := fs.ReadDir(archive, ".")
	if err != nil {
		return nil, damaged(err)
	}
	top = slices.DeleteFunc(top, func(e fs.DirEntry) bool { return e.Name() == "__MACOSX" || strings.HasPrefix(e.Name(), ".") })
	if len(top) != 1 || !top[0].IsDir() || top[0].Name() == path.Dir(metaPaths[0]) {
		return archive, nil
	}
	return fs.Sub(archive, top[0].Name())
}
