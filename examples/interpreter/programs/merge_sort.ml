(* A parallel merge sort on lists. *)

let rec random n seed list =
  if n = 0 then list else random (n - 1) (seed * 48271 % 2147483647) (seed :: list)

let rec split list left right =
  case list of [] => (left, right) | x :: rest => split rest (x :: right) left

let rec merge left right =
  case (left, right) of
  | (x :: xs, y :: ys) => if x <= y then x :: merge xs right else y :: merge left ys
  | ([], _) => right
  | _ => left

let rec sort list =
  case list of
  | _ :: _ :: _ =>
      let (left, right) = split list [] [] in
      let (left, right) = par (sort left, sort right) in
      merge left right
  | _ => list

(* It depends on the order. *)
let rec checksum sum list =
  case list of [] => sum | x :: rest => checksum ((sum * 31 + x) % 1_000_000_007) rest

let () = print (checksum 0 (sort (random 30_000 42 [])))
