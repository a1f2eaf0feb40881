package document

import (
	"os"
	"slices"
	"sync"
)

// ReadLog remembers the files that this package reads, so that a program can keep from overwriting its own input.
// It sees the whole process, since only the readers know which files a document includes.
type ReadLog struct{ files []os.FileInfo }

var (
	readLogsMu sync.Mutex
	readLogs   = map[*ReadLog]bool{}
)

// StartReadLog returns a log that grows until Stop is called.
func StartReadLog() *ReadLog {
	readLogsMu.Lock()
	defer readLogsMu.Unlock()
	log := &ReadLog{}
	readLogs[log] = true
	return log
}

// Stop ends the logging.
func (l *ReadLog) Stop() {
	readLogsMu.Lock()
	defer readLogsMu.Unlock()
	delete(readLogs, l)
}

// Has reports whether a file was read, under any name or as standard input.
func (l *ReadLog) Has(file os.FileInfo) bool {
	readLogsMu.Lock()
	defer readLogsMu.Unlock()
	return slices.ContainsFunc(l.files, func(read os.FileInfo) bool { return os.SameFile(read, file) })
}

func logRead(file *os.File) {
	readLogsMu.Lock()
	defer readLogsMu.Unlock()
	for log := range readLogs {
		if info, err := file.Stat(); err == nil {
			log.files = append(log.files, info)
		}
	}
}
