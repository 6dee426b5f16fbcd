// Loading a model also runs Eigen's Cholesky solver, so a symbol clash with this copy of Eigen
// would show.
#include <Eigen/Cholesky>
#include <yeanay/yeanay.hpp>

int main() {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto model = yeanay::Model::load(YEANAY_MODEL).teach({});
  const Matrix matrix = Matrix::Ones(64, 64) + Matrix::Identity(64, 64);
  const Eigen::VectorXd expected = Eigen::VectorXd::Ones(64) * double(model.labels().size());
  return (matrix * matrix.llt().solve(expected)).isApprox(expected) ? 0 : 1;
}
