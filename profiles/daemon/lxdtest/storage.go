package lxdtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// The storage pool, and the alias of the container image, that every server starts with.
const (
	Pool  = "default"
	Image = "busybox"
)

// AddPool adds a storage pool. Of the drivers dir, zfs and ceph, the last is shared by all members.
func (s *Server) AddPool(name, driver string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools = append(s.pools, api.StoragePool{Name: name, Driver: driver, Status: api.StoragePoolStatusCreated})
}

func (s *Server) hasPool(name string) bool {
	return slices.ContainsFunc(s.pools, func(pool api.StoragePool) bool { return pool.Name == name })
}

func (s *Server) listPools(r *request) reply {
	return list(r, s.pools, func(pool api.StoragePool) string { return "/1.0/storage-pools/" + pool.Name })
}

// getPoolResources shows every pool as empty: the fake's instances write nothing.
func (s *Server) getPoolResources(r *request) reply {
	m, err := s.target(r)
	if err != nil {
		return failure(err)
	}
	if !s.hasPool(r.name) {
		return refusal(http.StatusInternalServerError, "Storage pool not found")
	}
	return success(api.ResourcesStoragePool{Space: api.ResourcesStoragePoolSpace{Total: uint64(cmp.Or(m.PoolSizes[r.name], m.Disk)) << 20}})
}

// AddImage adds a local image for x86_64, and returns its fingerprint.
func (s *Server) AddImage(alias string, kind api.InstanceType) string {
	return s.AddImageFor("x86_64", alias, kind)
}

// AddImageFor adds a local image for an architecture, as the kernel names it.
func (s *Server) AddImageFor(architecture, alias string, kind api.InstanceType) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	image := api.Image{Fingerprint: etag(alias, kind), Architecture: architecture, Type: string(kind), Aliases: []api.ImageAlias{{Name: alias}}}
	s.images = append(s.images, image)
	return image.Fingerprint
}

// imageByFingerprint takes any prefix of one. It returns nil if there is no such image.
func (s *Server) imageByFingerprint(prefix string) *api.Image {
	return s.findImage(func(image api.Image) bool { return strings.HasPrefix(image.Fingerprint, prefix) })
}

func (s *Server) imageByAlias(alias string) *api.Image {
	return s.findImage(func(image api.Image) bool { return image.Aliases[0].Name == alias })
}

func (s *Server) findImage(matches func(api.Image) bool) *api.Image {
	at := slices.IndexFunc(s.images, matches)
	if at < 0 {
		return nil
	}
	return &s.images[at]
}

func (s *Server) listImages(r *request) reply {
	return list(r, s.images, func(image api.Image) string { return "/1.0/images/" + image.Fingerprint })
}

func (s *Server) getImage(r *request) reply {
	image := s.imageByFingerprint(r.name)
	if image == nil {
		return failure(notFound("Image"))
	}
	return success(*image)
}

func (s *Server) getImageAlias(r *request) reply {
	image := s.imageByAlias(r.name)
	if image == nil {
		return failure(notFound("Image alias"))
	}
	return success(api.ImageAliasesEntry{Name: r.name, Type: image.Type, Target: image.Fingerprint})
}

// sourceImage finds the image that a new instance is to be made from. A remote server has every Ubuntu release.
func (s *Server) sourceImage(post *api.InstancesPost) (*api.Image, error) {
	source := post.Source
	if source.Server != "" { //nolint:staticcheck // what replaces it is in no LTS release
		return &api.Image{
			Fingerprint: etag(source.Alias, post.Type), Type: string(post.Type),
			Properties: map[string]string{"os": "ubuntu", "version": source.Alias},
		}, nil
	}
	image := s.imageByAlias(source.Alias)
	if source.Fingerprint != "" {
		image = s.imageByFingerprint(source.Fingerprint)
	}
	if image == nil {
		return nil, notFound("Image")
	}
	return image, nil
}
