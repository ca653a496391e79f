//! Least squares, for the few unknowns of a pace or a server.

/// The weights of `size` terms that best give each sample's value. `None` where the terms cannot be told
/// apart.
pub(crate) fn linear(size: usize, samples: impl IntoIterator<Item = (Vec<f64>, f64)>) -> Option<Vec<f64>> {
    let mut rows = vec![vec![0.0; size + 1]; size];
    for (mut terms, value) in samples {
        terms.push(value);
        for (row, factor) in rows.iter_mut().zip(&terms) {
            row.iter_mut().zip(&terms).for_each(|(cell, term)| *cell += factor * term);
        }
    }
    let diagonal = Vec::from_iter(rows.iter().enumerate().map(|(index, row)| row[index]));
    for (index, original) in diagonal.into_iter().enumerate() {
        let pivot = rows[index].clone();
        if pivot[index] <= original * 1e-9 {
            return None;
        }
        for (_, row) in rows.iter_mut().enumerate().filter(|(other, _)| *other != index) {
            let factor = row[index] / pivot[index];
            row.iter_mut().zip(&pivot).for_each(|(cell, above)| *cell -= factor * above);
        }
    }
    Some(rows.iter().enumerate().map(|(index, row)| row[size] / row[index]).collect())
}
