(* Keeps a big tree alive while a long loop looks up its leaves and makes garbage. *)

let rec build low high =
  if high - low = 1 then low * low
  else let middle = (low + high) / 2 in
    let (left, right) = par (build low middle, build middle high) in
    (left, middle, right)

let rec find key tree =
  case tree of
  | (left, middle, right) => find key (if key < middle then left else right)
  | leaf => leaf

let leaves = 200_000

let () =
  let tree = build 0 leaves in
  let rec loop n sum = if n = 0 then sum else loop (n - 1) (sum + find (n * 7919 % leaves) tree) in
  print (loop 60_000 0)
