package pg

import (
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Decoder reads rows into the same variables, one after another. Unlike the driver's Scan, it lets the next row
// be read after one with a value that cannot be decoded.
type Decoder struct {
	rows    pgx.Rows
	targets []any
	plans   []pgtype.ScanPlan
}

// NewDecoder takes a pointer for each column.
func NewDecoder(rows pgx.Rows, targets []any) *Decoder { return &Decoder{rows: rows, targets: targets} }

// Decode reads all that it can of the current row.
func (d *Decoder) Decode() (err error) {
	fields := d.rows.FieldDescriptions()
	for i := len(d.plans); i < len(fields); i++ {
		d.plans = append(d.plans, d.rows.Conn().TypeMap().PlanScan(fields[i].DataTypeOID, fields[i].Format, d.targets[i]))
	}
	for i, value := range d.rows.RawValues() {
		if cause := d.plans[i].Scan(value, d.targets[i]); cause != nil {
			err = fmt.Errorf("%s: %w", fields[i].Name, cause)
		}
	}
	return err
}
