(* Two parallel loops, each of which writes fresh tuples to a ref from outside the fork. *)

let rec repeat n action = if n = 0 then () else (action n; repeat (n - 1) action)

let tally cell amount =
  let (count, sum) = !cell in cell := (count + 1, sum + amount)

let numbers = ref (0, 0)
let squares = ref (0, 0)

let _ = par (repeat 400_000 (tally numbers), repeat 400_000 (fn n => tally squares (n * n)))
let () = print !numbers; print !squares
