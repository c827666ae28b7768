foreach name : ['bare_tracer', 'call_loop', 'hand_over', 'many', 'paced_client']
  executable(name, name + '.c', c_args: '-D_GNU_SOURCE')
endforeach
