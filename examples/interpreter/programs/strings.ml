(* Writes numbers in binary, and raises an error for each multiple of seven. *)

let rec binary n = if n < 2 then string n else binary (n / 2) ^ string (n % 2)

let label n = if n % 7 = 0 then raise ("unlucky", n) else "0b" ^ binary n

let rec total n sum =
  if n = 0 then sum else total (n - 1) (sum + (try size (label n) handle ("unlucky", _) => 0))

let () =
  print (label 100);
  print ("characters: " ^ string (total 50_000 0));
  print (try 1 / 0 handle message => "caught: " ^ message)
