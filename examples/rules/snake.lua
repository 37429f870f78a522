operator "com.example.Snake" {
  doc = "x + sin(a x)^2 / a, the activation of vocoders.",
  inputs = "x a",
  elementwise = "x + vec_sin(a * x)^2 / a",
}
