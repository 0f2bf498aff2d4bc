(* Fibonacci numbers, with a fork at every call. *)

let rec fib n =
  if n < 2 then n
  else let (a, b) = par (fib (n - 1), fib (n - 2)) in a + b

let () = print (fib 28)
