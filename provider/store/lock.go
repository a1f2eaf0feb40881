package store

import (
	"context"
	"hash/fnv"
	"strconv"
)

// Lock waits until ctx ends for a lock that every process on this state shares.
// It keeps out no reader or writer, and ends with its process, however that dies.
func (s *Store) Lock(ctx context.Context, name string) (unlock func(), err error) {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	key := strconv.FormatUint(hash.Sum64()>>1, 10)
	if unlock, err = s.database.lock(ctx, s.db, lockName{file: key + ".lock", advisory: key}); err != nil {
		return nil, s.cannotUse(err)
	}
	return unlock, nil
}

// lockName is a lock as each database knows it.
type lockName struct{ file, advisory string }
