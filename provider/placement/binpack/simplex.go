package binpack

import "math"

// The floating-point code of this package only guides the search. Each product is converted explicitly,
// which forbids a fused multiply-add, so that every architecture rounds alike.

// tolerance is the least magnitude that does not count as zero.
const tolerance = 1e-8

// column is a variable of a linear program.
type column struct {
	entries []entry
	cost    float64
	pattern *pattern // nil for a slack or an artificial variable
}

type entry struct {
	row   int
	value float64
}

func (c *column) dot(dense []float64) (sum float64) {
	for _, e := range c.entries {
		sum += float64(e.value * dense[e.row])
	}
	return sum
}

// simplex is the revised primal simplex method, with an explicit inverse of the basis.
type simplex struct {
	basis   []*column
	inverse [][]float64
	values  []float64 // of the basic variables
	duals   []float64
	ray     []float64 // scratch space for pivot
}

// newSimplex starts from a basis whose columns are the identity matrix.
func newSimplex(basis []*column) *simplex {
	n := len(basis)
	s := &simplex{basis: basis, values: make([]float64, n), duals: make([]float64, n), ray: make([]float64, n)}
	for row := range n {
		s.inverse = append(s.inverse, make([]float64, n))
		s.inverse[row][row] = 1
	}
	return s
}

// restart keeps the basis for a new right-hand side. A variable that would be negative, or that is no longer valid,
// gives way to an artificial one with a cost.
func (s *simplex) restart(rhs []float64, isValid func(*column) bool) {
	clear(s.duals)
	for i, row := range s.inverse {
		value := 0.0
		for j, b := range rhs {
			value += float64(row[j] * b)
		}
		if value < -tolerance || !isValid(s.basis[i]) {
			s.basis[i] = &column{cost: 1}
			if value < 0 {
				value = -value
				scale(row, -1)
			}
		}
		s.values[i] = max(0, value)
		addMultiple(s.duals, row, s.basis[i].cost)
	}
}

func (s *simplex) objective() (sum float64) {
	for i, c := range s.basis {
		sum += float64(c.cost * s.values[i])
	}
	return sum
}

func (s *simplex) reducedCost(c *column) float64 { return c.cost - c.dot(s.duals) }

// pivot brings a column into the basis, and returns the steps taken. It fails only through rounding errors.
func (s *simplex) pivot(entering *column) (steps int, ok bool) {
	// Harris's ratio test: of the rows that block at nearly the same point, take the one with the largest pivot.
	furthest := math.Inf(1)
	for i, row := range s.inverse {
		s.ray[i] = entering.dot(row)
		if s.ray[i] > 10*tolerance {
			furthest = min(furthest, (s.values[i]+tolerance/100)/s.ray[i])
		}
	}
	leaving := -1
	for i, rate := range s.ray {
		if rate > 10*tolerance && s.values[i]/rate <= furthest && (leaving < 0 || rate > s.ray[leaving]) {
			leaving = i
		}
	}
	if leaving < 0 {
		return 0, false
	}
	pivotRow := s.inverse[leaving]
	scale(pivotRow, 1/s.ray[leaving])
	s.values[leaving] /= s.ray[leaving]
	updated := 0
	for i, rate := range s.ray {
		if i != leaving && math.Abs(rate) > tolerance/1000 {
			addMultiple(s.inverse[i], pivotRow, -rate)
			s.values[i] = max(0, s.values[i]-float64(rate*s.values[leaving]))
			updated++
		}
	}
	addMultiple(s.duals, pivotRow, s.reducedCost(entering))
	s.basis[leaving] = entering
	return len(s.basis) * (8 + 2*len(entering.entries) + updated) / 6, true
}

func scale(row []float64, factor float64) {
	for i := range row {
		row[i] = float64(row[i] * factor)
	}
}

func addMultiple(to, row []float64, factor float64) {
	to = to[:len(row)]
	for i, value := range row {
		to[i] += float64(factor * value)
	}
}
